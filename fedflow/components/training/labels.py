"""A label's classes, and how the members come to agree on them.

Vertical hosts learn only how many there are. In horizontal training the guest names its classes, each host names
those of its own that the guest lacks, and the guest sends everyone the whole list.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.columns.classes import label_of
from fedflow.components.receiving import between, receive, typed
from fedflow.components.training.matrix import Floats, numbers
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

Classes = list[int | str]  # in rising order; of two, the second is the positive one; none for regression
MAX_CLASSES = 100


def target_of(table: Table, classes: Classes) -> Floats:
    """Each row's class as a position, which is -1 for an unknown class; or without classes, its value."""
    name = label_of(table, "training")
    if not classes:
        return numbers(table, name, "leave those rows out")
    positions = pc.index_in(table.rows.column(name).cast(pa.string()), pa.array(map(str, classes), pa.string()))
    return np.asarray(positions.fill_null(-1).to_numpy(), np.float64)


def own_classes(table: Table) -> Classes:
    name = label_of(table, "training")
    found = pc.unique(table.rows.column(name))
    if len(found) > MAX_CLASSES:
        detail = f"the label {name!r} has {len(found)} different values, and a classifier takes at most {MAX_CLASSES}"
        raise TaskError("bad_input", f"{detail}; group them, or use a regression")
    values = found.to_pylist()
    if not all(isinstance(value, str) or (abs(value) < 1e9 and value == int(value)) for value in values):
        detail = f"the classes in {name!r} must be text, or whole numbers of up to 9 digits"
        raise TaskError("bad_input", f"{detail}; for other numbers use a regression")
    return sorted(value if isinstance(value, str) else int(value) for value in values)


def completed(classes: Classes) -> Classes:
    """Rows that are all 0, or all 1, still have those two classes."""
    if classes in ([0], [1]):
        return [0, 1]
    if len(classes) < 2:
        raise TaskError("bad_input", "every row has the same label; a classifier needs two classes or more")
    return classes


def count_classes(context: Context, classes: Classes) -> int:
    """Tell the vertical hosts, who pass no classes, how many the guest has."""
    if context.member == context.guest:
        for host in context.hosts:
            context.send(host, "class_count", len(classes))
        return len(classes)
    return receive(context, context.guest, "class_count", lambda sent: between(sent, 2, MAX_CLASSES))


def pool_classes(context: Context, own: Classes) -> Classes:
    """The classes of all horizontal members."""
    if context.member != context.guest:
        known = receive(context, context.guest, "classes", _read_classes)
        _merged([*known, *own])  # a label of the wrong type should not leave this site
        context.send(context.guest, "more_classes", [value for value in own if value not in known])
        pooled = receive(context, context.guest, "classes", _read_classes)
        if not set(own) <= set(pooled):
            raise TaskError("bad_message", f"{context.guest} left out classes that {context.member} has")
        return pooled
    for host in context.hosts:
        context.send(host, "classes", own)
    more = [value for host in context.hosts for value in receive(context, host, "more_classes", _read_classes)]
    pooled = _merged([*own, *more])
    for host in context.hosts:
        context.send(host, "classes", pooled)
    return pooled


def _merged(classes: Iterable[Any]) -> Classes:
    distinct = set(classes)
    if len(set(map(type, distinct))) > 1:
        raise TaskError("bad_input", "some members' labels are text and others' are numbers; set the same label_type")
    if len(distinct) > MAX_CLASSES:
        raise TaskError("bad_input", f"the members have over {MAX_CLASSES} classes between them")
    return sorted(distinct)


def _read_classes(sent: object) -> Classes:
    classes: Classes = typed(sent, list)
    if len(classes) > MAX_CLASSES or not all(type(value) in (int, str) for value in classes):
        raise ValueError("it is not a list of classes")
    return classes
