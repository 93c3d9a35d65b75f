"""Checks any reader's rows, and writes them as a table: the id first, then text, integers and numbers."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.store.intake.columns import TYPES
from fedflow.store.intake.options import Options
from fedflow.store.intake.row_ids import IdCheck, find_id_column, free_name
from fedflow.store.intake.rows import Batch, Rows

_KINDS = {stored: kind for kind, stored in TYPES.items()}
_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


@dataclass(frozen=True)
class Converted:
    rows: int
    columns: tuple[tuple[str, str], ...]  # name, and "text", "integer" or "number"
    notes: tuple[str, ...]  # what was detected or skipped


def write_rows(rows: Rows, target: IO[bytes], options: Options) -> Converted:
    key = find_id_column(rows.names, options)
    order = sorted(range(len(rows.names)), key=lambda index: index != key)
    names = [free_name("sid", rows.names)] * options.extend_sid + [rows.names[index] for index in order]
    ids = None if options.extend_sid else IdCheck(names[0], rows.unit)
    # With row numbers alone, two parties' generated ids would match although their rows are unrelated.
    prefix, count, skipped, writer = secrets.token_hex(8), 0, 0, None
    with ExitStack() as stack:
        for batch in rows.batches():
            skipped += batch.skipped
            if not batch.lines:
                continue
            arrays = [_stored(rows, batch, index, index == key) for index in order]
            if ids:
                ids.add(arrays[0], batch.lines)
            else:
                arrays.insert(0, pa.array([f"{prefix}-{row}" for row in range(count, count + len(batch.lines))]))
            table = pa.Table.from_arrays(arrays, names)
            if writer is None:  # ids and fractions seldom repeat, so a dictionary of them only costs time
                repeating = [field.name for field in table.schema if field.type != TYPES["number"]][1:]
                writer = stack.enter_context(pq.ParquetWriter(target, table.schema, use_dictionary=repeating))
            writer.write_table(table)
            count += len(table)
    if writer is None:
        raise Invalid("The file has no rows of data.")

    def every_id() -> Iterator[tuple[int, str]]:
        for batch in rows.batches():
            yield from zip(batch.lines, _stored(rows, batch, order[0], True).to_pylist(), strict=True)

    notes = [*rows.notes, *(ids.finish(every_id) if ids else ())]
    if skipped:
        notes.append(f"Skipped {skipped} empty {'row' if skipped == 1 else 'rows'}.")
    if ids and options.id_column is None and (key or names[0].lower() != "id"):
        notes.append(f"The id is column {show(names[0])}; set `id_column` to choose another.")
    return Converted(count, tuple((field.name, _KINDS[field.type]) for field in writer.schema), tuple(notes))


def _stored(rows: Rows, batch: Batch, index: int, is_id: bool) -> pa.Array:
    values, name = batch.columns[index], show(rows.names[index])
    try:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        stored = _id(values) if is_id else _value(values)
    except pa.ArrowInvalid as error:
        cure = "Write the ids as text" if is_id else "Write it as text or as floats"
        raise Invalid(f"Column {name} ({values.type}) cannot be stored as it is: {error}. {cure}.") from None
    if stored is None:
        raise Invalid(f"Column {name} holds {values.type}, and a table has only numbers and text. Convert or drop it.")
    if stored.type == TYPES["number"] and not pc.all(pc.is_finite(stored), min_count=0).as_py():
        if (row := pc.index(pc.is_inf(stored), True).as_py()) >= 0:
            raise Invalid(
                f"Column {name} holds an infinity on {rows.unit} {batch.lines[row]}. "
                "Replace it with a number or a missing value."
            )
        return pc.if_else(pc.is_nan(stored), None, stored)
    return stored


def _id(values: pa.Array) -> pa.Array | None:
    if pa.types.is_floating(values.type):
        # Past its mantissa a float may have been rounded already, which the cast back refuses.
        whole = pc.if_else(pc.is_nan(values), None, values).cast(pa.int64())
        whole.cast(values.type)
        values = whole
    kind = values.type
    is_number = pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind)
    text = values.cast(pa.string()) if is_number else _text(values)
    return None if text is None else text.fill_null("")


def _value(values: pa.Array) -> pa.Array | None:
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or (pa.types.is_decimal(kind) and kind.scale <= 0):
        return values.cast(TYPES["integer"])
    if pa.types.is_decimal(kind):  # by way of text, which gives the nearest float
        return values.cast(pa.string()).cast(TYPES["number"])
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return values.cast(TYPES["number"])
    return _text(values)


def _text(values: pa.Array) -> pa.Array | None:
    kind = values.type
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+([^0-9]|$)", r"\1")
    return values.cast(pa.string()) if kind in _TEXT or pa.types.is_date(kind) else None
