"""Turns an uploaded file of delimited text into a table: one pass to learn the columns, and one to write them."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.spec.limits import MAX_COLUMNS
from fedflow.store.intake.columns import TYPES, Survey, find_decimal, first_cell, typed
from fedflow.store.intake.layout import Layout, find_layout
from fedflow.store.intake.options import Options
from fedflow.store.intake.records import Batch
from fedflow.store.intake.row_ids import IdCheck, find_id_column

__all__ = ["Converted", "Options", "convert"]

_MOST_REMARKS = 10


@dataclass(frozen=True)
class Converted:
    rows: int
    columns: tuple[tuple[str, str], ...]  # name, and "text", "integer" or "number"
    notes: tuple[str, ...]  # what was detected or skipped


def convert(source: Path, target: IO[bytes], options: Options) -> Converted:
    """Write Parquet whose first column is the id. After Invalid, whatever `target` holds is of no use."""
    options.check()
    layout = find_layout(source, options)
    if len(layout.names) > MAX_COLUMNS:
        raise Invalid(f"A table may have at most {MAX_COLUMNS:,} columns, not {len(layout.names):,}.")
    key = find_id_column(layout.names, options)
    surveys = {index: Survey(name) for index, name in enumerate(layout.names) if name and index != key}
    notes = [*layout.notes, *_survey(layout, key, surveys, options)]

    decimal = options.decimal or find_decimal(list(surveys.values()), layout.delimiter)
    if options.decimal is None and decimal == ",":
        notes.append("Numbers have a decimal comma.")
    remarks = [remark for survey in surveys.values() if (remark := survey.remark(decimal))]
    notes += remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"So are {len(remarks) - _MOST_REMARKS} more columns.")

    columns = [(survey.name, survey.kind(decimal)) for survey in surveys.values()]
    if key is not None:
        columns.insert(0, (layout.names[key] or _free_name("id", layout), "text"))
    if options.extend_sid:
        columns.insert(0, (_free_name("sid", layout), "text"))
    elif key or (options.id_column is None and layout.names[0].lower() != "id"):
        notes.append(f"The id is column {show(columns[0][0])}; set `id_column` to choose another.")

    # With row numbers alone, two parties' generated ids would match although their rows are unrelated.
    prefix, rows = secrets.token_hex(8), 0
    schema = pa.schema([(name, TYPES[kind]) for name, kind in columns])
    with pq.ParquetWriter(target, schema) as writer:
        for lines, cells, _ in layout.batches():
            arrays = [typed(cells[index], lines, survey, decimal) for index, survey in surveys.items()]
            if key is not None:
                arrays.insert(0, cells[key])
            if options.extend_sid:
                arrays.insert(0, pa.array([f"{prefix}-{row}" for row in range(rows, rows + len(lines))]))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            rows += len(lines)
    return Converted(rows, tuple(columns), tuple(notes))


def _survey(layout: Layout, key: int | None, surveys: dict[int, Survey], options: Options) -> list[str]:
    """Read every row into `surveys`, refuse what cannot be a table, and give notes."""
    ids = IdCheck(layout.names[key]) if key is not None and not options.extend_sid else None
    unnamed = [index for index, name in enumerate(layout.names) if not name and index != key]
    skipped = 0
    for batch in layout.batches():
        lines, cells = batch.lines, batch.columns
        skipped += batch.skipped
        for index in unnamed:
            if cell := first_cell(cells[index], pc.not_equal(pc.utf8_trim_whitespace(cells[index]), ""), lines):
                raise Invalid(f"Column {index + 1} has no name in the header, but holds {cell}. Name it, or remove it.")
        if options.head is not False:
            _refuse_repeated_header(layout, batch)
        if ids and key is not None:
            ids.add(cells[key], lines)
        for index, survey in surveys.items():
            survey.add(cells[index], lines)

    def every_id() -> Iterator[tuple[int, str]]:
        for lines, cells, _ in layout.batches():
            yield from zip(lines, cells[key or 0].to_pylist(), strict=True)

    notes = ids.finish(every_id) if ids else []
    if skipped:
        notes.append(f"Skipped {skipped} empty {'row' if skipped == 1 else 'rows'}.")
    if unnamed:
        notes.append(f"Skipped columns with no name and no values: {', '.join(str(index + 1) for index in unnamed)}.")
    return notes


def _refuse_repeated_header(layout: Layout, batch: Batch) -> None:
    """Files that were joined end to end; the names would turn every column into text."""
    matches = (pc.equal(cells, name) for cells, name in zip(batch.columns[:3], layout.names, strict=False))
    if cell := first_cell(batch.columns[0], reduce(pc.and_, matches), batch.lines):
        raise Invalid(f"The header appears again on line {cell.line}. Remove that line.")


def _free_name(name: str, layout: Layout) -> str:
    while name in layout.names:
        name += "_"
    return name
