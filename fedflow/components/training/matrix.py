"""A table's features and labels as arrays."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

Floats = NDArray[np.float64]


def feature_matrix(table: Table, columns: Sequence[str], *, intercept: bool = False) -> Floats:
    """The named columns, in that order, and then a column of ones if `intercept`."""
    present = set(table.features)
    if absent := [name for name in columns if name not in present]:
        raise TaskError("bad_input", f"the table lacks columns that the model needs: {some_names(absent)}")
    matrix = np.ones((len(table), len(columns) + intercept), order="F")
    for position, name in enumerate(columns):
        matrix[:, position] = numbers(table, name, "fill them in with DataTransform's missing_fill")
    return matrix


def sample_weights(table: Table, *, signed: bool = False) -> Floats | None:
    if table.weight is None:
        return None
    weights = numbers(table, table.weight, "give every row a weight")
    if not signed and (weights < 0).any():
        raise TaskError("bad_input", f"the weights in {table.weight!r} must be 0 or more")
    if not weights.sum():
        raise TaskError("bad_input", f"the weights in {table.weight!r} add up to 0")
    return weights


def numbers(table: Table, name: str, if_missing: str) -> Floats:
    column = table.rows.column(name)
    if column.null_count:
        raise TaskError("bad_input", f"the column {name!r} has missing values ({column.null_count}); {if_missing}")
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise TaskError("bad_input", f"the column {name!r} holds text; encode it as numbers or leave it out")
    values = np.asarray(column.to_numpy(), np.float64)
    if not np.isfinite(values).all():
        raise TaskError("bad_input", f"the column {name!r} holds infinity or NaN; replace those values")
    return values


def some_names(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:5]))
    return f"{shown} and {len(names) - 5} more" if len(names) > 5 else shown
