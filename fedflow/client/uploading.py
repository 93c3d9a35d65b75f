"""Writes a DataFrame as the CSV that a site takes, and proves that the site will read back the same values."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fedflow.client.frames import pd
from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show, unknown
from fedflow.store import intake

_BATCH_ROWS = 10_000


def write_csv(frame: pd.DataFrame, id_column: str, path: Path) -> intake.Options:
    """Gives the options to upload the file with. Raises Invalid rather than let any value change."""
    table = _table(frame, id_column)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(table.column_names)
        for batch in table.to_batches(_BATCH_ROWS):
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))
    options = intake.Options(head=True, delimiter=",", encoding="utf-8", id_column=id_column, decimal=".")
    # CSV has no types, so a site infers them. Its own reader is the one sure judge of what it will infer.
    with path.with_suffix(".parquet").open("w+b") as stored:
        try:
            intake.convert(path, stored, options)
        except Invalid as error:
            raise Invalid(f"The DataFrame is refused as CSV, where line 2 is its first row. {error.message}") from None
        stored.seek(0)
        _compare(table, pq.ParquetFile(stored).read(use_threads=False))
    return options


def _table(frame: pd.DataFrame, id_column: str) -> pa.Table:
    if not isinstance(frame, pd.DataFrame):
        raise Invalid(f"`upload` takes a pandas DataFrame, not a {type(frame).__name__}.")
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    if not len(frame):
        raise Invalid("The DataFrame has no rows.")
    if any(level.name is None and not pd.api.types.is_integer_dtype(level) for level in levels):
        raise Invalid('The index has no name. Keep it with rename_axis("id"), or drop it with reset_index(drop=True).')
    # set_index(drop=False) leaves the same values in a column.
    levels = [i for i in levels if i.name is not None and not (i.name in frame and i.equals(pd.Index(frame[i.name])))]
    columns: dict[str, pa.Array] = {}
    for name, values in [*((level.name, level) for level in levels), *frame.items()]:
        if not isinstance(name, str) or not name or name != name.strip():
            raise Invalid(f"A column's name must be text without spaces around it, and {name!r} is not. Rename it.")
        if name in columns:
            raise Invalid(f"Two columns, or a column and the index, are called {show(name)}. Rename one of them.")
        columns[name] = _array(name, values)
    if id_column not in columns:
        raise Invalid(f"`id_column` must name the column or index of ids: {unknown('column', id_column, columns)}")
    ids = columns.pop(id_column)
    if pa.types.is_floating(ids.type):
        raise Invalid(
            f"The ids in {show(id_column)} are floats, which lose digits and hide missing ids. "
            f"Read them as text: pd.read_csv(path, dtype={{{id_column!r}: str}})."
        )
    return pa.table({id_column: ids.cast(pa.large_string()), **columns})


def _array(name: str, values: object) -> pa.Array:
    """As one of the three types that a table has."""
    try:
        array = pa.array(values, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        array = array.cast(kind)
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return array.cast(pa.int64())
        if pa.types.is_floating(kind):
            return array.cast(pa.float64())
        if kind in (pa.string(), pa.large_string(), pa.null()) or pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            return array.cast(pa.large_string())
        problem = f"it holds {kind}"
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        problem = str(error.args[0])
    raise Invalid(f"Column {show(name)} must hold only numbers or only text ({problem}). Convert it with astype().")


def _compare(sent: pa.Table, stored: pa.Table) -> None:
    if stored.column_names != sent.column_names or len(stored) != len(sent):
        raise Invalid(
            "A site would skip part of this DataFrame as a comment or a ruled line. "
            "Look for a column name that starts with #, or a row of only dashes."
        )
    for name, before, after in zip(sent.column_names, sent.columns, stored.columns, strict=True):
        if pa.types.is_floating(before.type) and pc.any(pc.is_inf(before)).as_py():
            raise Invalid(f"Column {show(name)} holds an infinity. Replace it with a number or a missing value.")
        after = after.cast(pa.large_string()) if pa.types.is_string(after.type) else after
        if before.equals(after):
            continue
        for row, (old, new) in enumerate(zip(before.to_pylist(), after.to_pylist(), strict=True)):
            if old != new:
                outcome = (
                    "a missing value" if new is None else f"{'text' if isinstance(new, str) else 'the number'} {new!r}"
                )
                raise Invalid(
                    f"Column {show(name)}, row {row}: {show(old)} would be stored as {outcome}. "
                    "Convert it yourself if that is meant, or else change it, for example with a prefix."
                )
