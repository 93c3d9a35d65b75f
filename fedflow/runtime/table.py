"""The table that modules read and write, and its form on disk."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

_METADATA = b"fedflow"
_GROUP_ROWS = 65_536
_DICTIONARY_BYTES = 8_192  # beyond that a column is written plainly, which for real numbers is faster and smaller
_BATCH_CELLS = 2**21
_FEWEST_ROWS = 1_024  # in a batch: each one costs time, and room in the file's footer, for every column
_TAKEN_CELLS = 2**24  # more than in a batch, because each such piece reads the whole file


@dataclass(frozen=True)
class Table:
    """Rows whose first column is the id, always text. A missing value is a null."""

    rows: pa.Table
    label: str | None = None  # the column to be predicted
    weight: str | None = None  # the column of sample weights

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @property
    def id_column(self) -> str:
        return str(self.rows.column_names[0])

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.rows.column(0)

    @property
    def features(self) -> list[str]:
        return [name for name in self.rows.column_names[1:] if name not in (self.label, self.weight)]

    def with_rows(self, rows: pa.Table) -> "Table":
        return replace(self, rows=rows)


class Scan:
    """A stored table, read a part at a time. `head` has its columns, label and weight, and no rows."""

    def __init__(self, source: Path | pa.Buffer, columns: Sequence[str] | None = None) -> None:
        self._file = pq.ParquetFile(source, pre_buffer=False)
        schema = self._file.schema_arrow
        # Columns are found by position, because the reader takes a dot in a name for nesting.
        self._positions = {name: position for position, name in enumerate(schema.names)}
        self._columns = columns
        self._roles: dict[str, Any] = json.loads((schema.metadata or {}).get(_METADATA, b"{}"))
        self.head = self._table(schema.empty_table())

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def whole(self) -> Table:
        return self._table(self._file.read(use_threads=False))

    def column(self, name: str) -> pa.ChunkedArray:
        """All its rows. Raises KeyError unless `head` has it."""
        return self._file.reader.read_column(self._positions[self.head.rows.field(name).name])

    def batches(self) -> Iterator[Table]:
        """All rows, in order. There is always a batch, even if it is empty."""
        if not len(self):
            yield self.head
            return
        size = min(_GROUP_ROWS, self._rows_in(_BATCH_CELLS))
        for batch in self._file.iter_batches(size, use_threads=False):
            yield self._table(pa.Table.from_batches([batch]))

    def take(self, positions: pa.Array) -> Iterator[Table]:
        """The rows at these positions, in their order, in one batch or more. A null gives an empty row."""
        size, schema = self._rows_in(_TAKEN_CELLS), self.head.rows.schema
        for start in range(0, max(len(positions), 1), size):
            wanted = positions[start : start + size]
            yield self.head.with_rows(pa.table([self.column(name).take(wanted) for name in schema.names], schema))

    def _rows_in(self, cells: int) -> int:
        return max(_FEWEST_ROWS, cells // len(self._positions))

    def _table(self, rows: pa.Table) -> Table:
        rows = rows if self._columns is None else rows.select(self._columns)
        names, roles = rows.column_names, self._roles
        label, weight = (roles[role] if roles.get(role) in names else None for role in ("label", "weight"))
        return Table(rows.replace_schema_metadata(None), label, weight)


def write_batches(batches: Iterable[Table], file: IO[bytes]) -> int:
    """Returns the number of rows. The first batch decides the columns, label and weight."""
    rest, count = iter(batches), 0
    if (batch := next(rest, None)) is None:
        raise ValueError("a table needs at least one batch, which may be empty")
    roles = json.dumps({"label": batch.label, "weight": batch.weight})
    schema = batch.rows.schema.with_metadata({_METADATA: roles})
    with pq.ParquetWriter(file, schema, dictionary_pagesize_limit=_DICTIONARY_BYTES) as writer:
        while batch is not None:
            writer.write_table(batch.rows, row_group_size=_GROUP_ROWS)
            count += len(batch)
            del batch  # or it would be held while the next is made
            batch = next(rest, None)
    return count


def write_parquet(table: Table, file: IO[bytes]) -> None:
    write_batches([table], file)


def read_parquet(path: Path, columns: Sequence[str] | None = None) -> Table:
    return Scan(path, columns).whole()
