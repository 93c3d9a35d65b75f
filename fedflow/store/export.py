"""Reads a stored table back out, a little at a time: as CSV to download, or as rows to show."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_BATCH_CELLS = 100_000
_LARGEST_EXACT = 2**53 - 1  # JavaScript rounds larger integers
# A spreadsheet runs text that starts like this, full-width forms included, unless it is only a signed number.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@\uff0d\uff0b\uff1d\uff20]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def csv_chunks(parquet: Path, limit: int | None = None) -> Iterator[bytes]:
    """UTF-8 CSV with a header. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    with pq.ParquetFile(parquet) as file:
        yield csv_of([file.schema_arrow.names])
        for batch in _batches(file, 0, limit):
            yield _csv(zip(*map(_csv_column, batch.columns), strict=True))


def csv_of(rows: Iterable[Iterable[Any]]) -> bytes:
    """A small table as CSV, with the same care for formulas."""
    return _csv(map(_csv_cell, row) for row in rows)


def describe(parquet: Path) -> tuple[int, tuple[tuple[str, str], ...]]:
    """The number of rows, and each column's name and type in the words of an upload."""
    with pq.ParquetFile(parquet) as file:
        return file.metadata.num_rows, tuple((field.name, _kind(field.type)) for field in file.schema_arrow)


def _kind(stored: pa.DataType) -> str:
    return "integer" if pa.types.is_integer(stored) else "number" if pa.types.is_floating(stored) else "text"


def preview(parquet: Path, offset: int, limit: int) -> tuple[list[str], list[list[Any]]]:
    """The column names and a page of rows, in values that any JSON reader keeps exact."""
    with pq.ParquetFile(parquet) as file:
        rows = [
            [_json_cell(value) for value in row]
            for batch in _batches(file, offset, limit)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        ]
        return file.schema_arrow.names, rows


def _batches(file: pq.ParquetFile, offset: int, limit: int | None) -> Iterator[pa.RecordBatch]:
    """Rows from `offset` on, read from only the row groups that hold them."""
    stop = file.metadata.num_rows if limit is None else offset + limit
    size = max(1, _BATCH_CELLS // max(1, file.metadata.num_columns))
    end = 0
    for group in range(file.num_row_groups):
        position, end = end, end + file.metadata.row_group(group).num_rows
        if max(position, offset) >= min(end, stop):
            continue
        for batch in file.iter_batches(size, row_groups=[group], use_threads=False):
            first = max(offset - position, 0)
            yield batch.slice(min(first, len(batch)), stop - position - first)
            position += len(batch)
            if position >= stop:
                return


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _csv_column(column: pa.Array) -> Iterable[Any]:
    values: list[Any] = column.to_pylist()
    return values if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) else map(_csv_cell, values)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(_json_cell(value), ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def _json_cell(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, int) and abs(value) <= _LARGEST_EXACT:
        return value
    if isinstance(value, list | tuple):
        return [_json_cell(item) for item in value]
    if isinstance(value, dict):
        return {key: _json_cell(item) for key, item in value.items()}
    return str(value)
