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


def binary_labels(table: Table) -> Floats:
    """The labels of a table to train on, each 0 or 1."""
    if table.label is None:
        raise TaskError("bad_input", "the table has no label; set with_label and label_name in DataTransform")
    if table.weight is not None:
        raise TaskError("bad_input", f"sample weights are not supported; remove the weight column {table.weight!r}")
    if not len(table):
        raise TaskError("bad_input", "the table has no rows to train on")
    labels = numbers(table, table.label, "leave those rows out")
    classes = np.unique(labels)
    if len(classes) > 2:
        detail = f"the label {table.label!r} has {len(classes)} classes, and one-vs-rest (multi_class) is not supported"
        raise TaskError("bad_input", f"{detail}; give it the values 0 and 1")
    if not np.isin(classes, (0, 1)).all():
        found = " and ".join(f"{value:g}" for value in classes)
        raise TaskError("bad_input", f"the label {table.label!r} holds {found}; give it the values 0 and 1")
    return labels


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
