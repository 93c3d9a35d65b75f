"""A label's distinct values, and how a conf refers to one."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

Label = int | float | str

MAX_CLASSES = 1_000


def label_of(table: Table, needed_by: str) -> str:
    """The name of the label column, which has no gaps."""
    if table.label is None:
        advice = "set with_label and label_name in DataTransform"
        raise TaskError("bad_input", f"{needed_by} needs a label, and no label was picked; {advice}")
    if absent := table.rows[table.label].null_count:
        problem = f"{needed_by} needs a label in every row, but the column {table.label!r} has missing values"
        raise TaskError("bad_input", f"{problem} ({absent}); leave those rows out")
    return table.label


def classes_of(table: Table, needed_by: str) -> tuple[list[Label], NDArray[np.intp]]:
    """The labels in rising order, and each row's position among them."""
    labels = table.rows[label_of(table, needed_by)]
    classes = pc.unique(labels).sort()
    if len(classes) > MAX_CLASSES:
        raise TaskError("bad_input", f"{needed_by} takes at most {MAX_CLASSES} distinct labels, not {len(classes)}")
    return classes.to_pylist(), pc.index_in(labels, classes).to_numpy().astype(np.intp)


def position_of(written: Label, classes: Sequence[Label]) -> int | None:
    """A key in JSON is always text, so "1" finds the number 1 as well."""
    if classes and isinstance(classes[0], str):
        return classes.index(str(written)) if str(written) in classes else None
    number = as_number(written)
    return classes.index(number) if number is not None and number in classes else None


def as_number(written: Label) -> int | float | None:
    if not isinstance(written, str):
        return written
    for kind in (int, float):
        try:
            number: int | float = kind(written)
        except ValueError:
            continue
        return number if kind is int or np.isfinite(number) else None
    return None
