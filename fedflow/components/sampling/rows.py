"""The guest decides what becomes of each row, and hosts do the same to theirs.

1. Each member sorts its rows by id, and all check that they have the same ids.
2. The guest sends each host one number for each position. No id or label is sent, nor the order of any draw.
"""

import hashlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedflow.components.receiving import receive, shaped
from fedflow.components.vertical.alignment import check_alignment
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

Integers = NDArray[np.intp]


class Draws:
    """Random choices that the same seed and the same groups repeat.

    Hosts know the seed. If they could replay the draws, they would read labels from which rows were chosen, so the
    rows' groups are part of the key, and the generator is a cryptographic one.
    """

    def __init__(self, context: Context, random_state: int | None, groups: Integers) -> None:
        seed = context.seed if random_state is None else random_state
        self._state = hashlib.shake_256(b"%d:%b" % (seed, groups.astype("<i8").tobytes()))

    def order(self, length: int) -> Integers:
        return np.argsort(self._words(length), kind="stable")

    def below(self, limit: int, count: int) -> Integers:
        return (self._words(count) % np.uint64(limit)).astype(np.intp)

    def _words(self, count: int) -> NDArray[np.uint64]:
        self._state.update(b"next")
        return np.frombuffer(self._state.digest(8 * count), "<u8")


def read_by_id(context: Context) -> Table:
    table = context.read()
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    return table.with_rows(table.rows.take(pc.sort_indices(table.ids)))


def decide_at_guest(context: Context, table: Table, decide: Callable[[], Integers], highest: int) -> Integers:
    """One number from 0 to `highest` for each row, the same on every member."""
    check_alignment(context, {"data": table})
    if context.member == context.guest:
        choice = decide()
        for host in context.hosts:
            context.send(host, "row_choice", choice.astype(np.uint32))
        return choice
    return receive(context, context.guest, "row_choice", lambda sent: per_row(sent, len(table), highest))


def per_row(sent: object, rows: int, highest: int) -> Integers:
    numbers = shaped(sent, np.uint32, (rows,))
    if (numbers > highest).any():
        raise ValueError(f"expected a number from 0 to {highest} for each row")
    return numbers.astype(np.intp)


def numbered(table: Table, prefix: str = "") -> Table:
    """With row numbers for ids."""
    ids = pc.binary_join_element_wise(prefix, pa.array(np.arange(len(table))).cast(pa.string()), "")
    return table.with_rows(table.rows.set_column(0, table.id_column, ids.cast(table.ids.type)))
