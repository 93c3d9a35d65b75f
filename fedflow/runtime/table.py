"""The table that modules read and write, and its form on disk."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

_METADATA = b"fedflow"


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


def write_parquet(table: Table, file: IO[bytes]) -> None:
    roles = json.dumps({"label": table.label, "weight": table.weight})
    pq.write_table(table.rows.replace_schema_metadata({_METADATA: roles}), file, row_group_size=65_536)


def read_parquet(path: Path, columns: Sequence[str] | None = None) -> Table:
    with pq.ParquetFile(path) as file:
        rows = file.read(use_threads=False)
    if columns is not None:  # not by the reader, which takes a dot in a name for nesting
        rows = rows.select(columns)
    roles: dict[str, Any] = json.loads((rows.schema.metadata or {}).get(_METADATA, b"{}"))
    label, weight = (roles[role] if roles.get(role) in rows.column_names else None for role in ("label", "weight"))
    return Table(rows.replace_schema_metadata(None), label, weight)


def count_rows(path: Path) -> int:
    return int(pq.read_metadata(path).num_rows)
