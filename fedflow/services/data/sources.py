"""Make a table from a query on a source. The result passes through the same intake as an uploaded CSV file."""

import csv
import io
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import IO, Any

from fedflow.services.data import tables
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.findings import show, unknown
from fedflow.spec.module import TableName
from fedflow.store import audit, sources
from fedflow.store import tables as stored

_AS_WRITTEN = {"head": True, "delimiter": ",", "encoding": "utf-8", "decimal": ".", "form": "dense"}


def copy(
    site: Site, source: str, query: str, table: TableName, options: Mapping[str, Any], *, drop: bool
) -> tables.Uploaded:
    """`options` are `id_column` and `extend_sid`. If anything fails, an older table stays."""
    if source not in site.settings.sources:
        problem = unknown("source", source, list(site.settings.sources))
        raise NotFound(f"The site's setting `sources` names what may be queried: {problem}")
    tables.check_target(site, table, drop=drop)
    # Before it runs, because even a query that fails can show a cell in its error.
    audit.record(site.db, "source.query", time.time(), source=source, query=query, **table._asdict())
    with tables.scratch_file(site) as file:
        with closing(sources.rows(site.home, site.settings, source, query)) as rows:
            _write_csv(rows, file)
        try:
            with tables.converted(site, table, file, {**options, **_AS_WRITTEN}) as made:
                stored.add(site.db, made.version, replace=drop)
        except Invalid as error:
            error.message = f"The query's result, counting its header as line 1, is no table. {error.message}"
            raise
    return made


def selection(database: str | None, table: str, columns: Sequence[str]) -> str:
    """The query for some of a table's columns, or for all. SQLite reads MySQL's quotes too."""

    def quoted(name: str) -> str:
        return f"`{name.replace('`', '``')}`"

    place = ".".join(map(quoted, [database, table] if database else [table]))
    return f"SELECT {', '.join(map(quoted, columns)) or '*'} FROM {place}"


def _write_csv(rows: Iterator[Sequence[object]], file: IO[bytes]) -> None:
    text, names = io.StringIO(), next(rows)
    if (first := next(rows, None)) is None:
        raise Invalid("The query gave no rows, and a table needs at least one.")
    writer = csv.writer(text)
    for row in chain([names, first], rows):
        writer.writerow(_text(names[index], cell) if type(cell) is bytes else cell for index, cell in enumerate(row))
        if text.tell() > 2**16:
            file.write(text.getvalue().encode())
            text.seek(0)
            text.truncate()
    file.write(text.getvalue().encode())


def _text(column: object, cell: bytes) -> str:
    try:
        if (text := cell.decode()).isprintable():
            return text
    except UnicodeDecodeError:
        pass
    raise Invalid(f"The column {show(str(column))} holds binary values. Leave it out, or select HEX() of it.")
