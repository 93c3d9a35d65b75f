"""The batches of a vertical model: drawn once, and the same on every member, in every epoch and attempt.

Each step tells a member one sum over the batch's residuals for each of its columns. Small batches, or fresh ones in
each epoch, would give it enough equations to solve for the residuals. So would many folds: the difference
between two folds' sums is a sum over the few rows that they hold out.
"""

import numpy as np
from numpy.typing import NDArray

from fedflow.spec.causes import TaskError

Rows = NDArray[np.intp]
_ROWS_PER_COLUMN = 4


def smallest_batch(widest: int, folds: int) -> int:
    """A row is trained on in every fold but one, and each time it is in another batch."""
    return _ROWS_PER_COLUMN * widest * max(1, folds - 1)


def draw_batches(rows: int, batch_size: int, widest: int, seed: int, folds: int = 1) -> list[Rows]:
    """The row numbers of each batch. Too small a size is raised, and too small a last batch joins the one before."""
    minimum = smallest_batch(widest, folds)
    rule = f"a batch needs at least {minimum} rows, {_ROWS_PER_COLUMN} for each column of the widest member"
    if rows < minimum and folds > 2:
        need = f"each fold needs {smallest_batch(widest, 1)} rows, {_ROWS_PER_COLUMN} for each of {widest} columns"
        raise TaskError("bad_parameters", f"{folds} folds would reveal rows: {need}; lower cv_param.n_splits")
    if rows < minimum:
        raise TaskError("bad_input", f"there are {rows} rows to train on, but {rule}; add rows or drop columns")
    batch_size = rows if batch_size == -1 else max(batch_size, minimum)
    # NumPy promises a fixed stream for a bit generator but not for `permutation`, and sites may differ in version.
    order = np.argsort(np.random.PCG64(seed).random_raw(rows), kind="stable")
    # Sorted, so that the rounding of a batch's sums depends on its rows and not on the seed.
    return [np.sort(batch) for batch in np.split(order, range(batch_size, rows - minimum + 1, batch_size))]
