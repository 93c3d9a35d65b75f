"""The batches of a vertical model: drawn once, and the same on every member, in every epoch and attempt.

Each step tells a member one sum over the batch's residuals for each of its columns. Small batches, or fresh ones in
each epoch, would give it enough equations to solve for the residuals.
"""

import numpy as np
from numpy.typing import NDArray

from fedflow.spec.causes import TaskError

Rows = NDArray[np.intp]
_ROWS_PER_COLUMN = 4


def smallest_batch(widest: int) -> int:
    return _ROWS_PER_COLUMN * widest


def draw_batches(rows: int, batch_size: int, widest: int, seed: int) -> list[Rows]:
    """The row numbers of each batch. Too small a size is raised, and too small a last batch joins the one before."""
    minimum = smallest_batch(widest)
    rule = f"a batch needs at least {minimum} rows, {_ROWS_PER_COLUMN} for each column of the widest member"
    if rows < minimum:
        raise TaskError("bad_input", f"there are {rows} rows to train on, but {rule}; add rows or drop columns")
    batch_size = rows if batch_size == -1 else max(batch_size, minimum)
    # NumPy promises a fixed stream for a bit generator but not for `permutation`, and sites may differ in version.
    order = np.argsort(np.random.PCG64(seed).random_raw(rows), kind="stable")
    return np.split(order, range(batch_size, rows - minimum + 1, batch_size))
