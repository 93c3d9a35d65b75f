"""Writes a DataFrame as Parquet, through the checks that a site makes, so that a bad one is never sent."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from fedflow.client.frames import pd
from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show, unknown
from fedflow.store.intake import Options
from fedflow.store.intake.rows import Batch, Rows
from fedflow.store.intake.writing import write_rows

_BATCH_CELLS = 1_000_000


def write_parquet(frame: pd.DataFrame, id_column: str, path: Path) -> Options:
    """Gives the options to upload the file with. Raises Invalid rather than let any value change."""
    table, options = _table(frame, id_column), Options(id_column=id_column)

    def batches() -> Iterator[Batch]:
        first = 1
        for batch in table.to_batches(max(1, _BATCH_CELLS // table.num_columns)):
            yield Batch(range(first, first + len(batch)), batch.columns)
            first += len(batch)

    with path.open("wb") as file:
        write_rows(Rows(tuple(table.column_names), batches, unit="row"), file, options)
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
    if pa.types.is_floating(columns[id_column].type):
        raise Invalid(
            f"The ids in {show(id_column)} are floats, which lose digits and hide missing ids. "
            f"Read them as text: pd.read_csv(path, dtype={{{id_column!r}: str}})."
        )
    return pa.table(columns)


def _array(name: str, values: object) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise Invalid(
            f"Column {show(name)} must hold only numbers or only text ({error.args[0]}). Convert it with astype()."
        ) from None
