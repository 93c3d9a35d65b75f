"""A member's columns and weights as integers, with bounds that rule out overflow under encryption.

Each column is divided by a power of two that brings it within 1, and its weight is multiplied by the same. So columns
of any size keep the same relative precision, and the powers never leave their owner.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.batches import Rows
from fedflow.crypto.packing import Packing
from fedflow.spec.causes import TaskError

Integers = NDArray[np.int64]

VALUE_BITS = 23
_WEIGHT_FRACTION_BITS = 28
_SCORE_BITS = 24  # one column may add up to 2**24 to a score
WEIGHT_BITS = _SCORE_BITS + _WEIGHT_FRACTION_BITS
PUBLIC_BITS = VALUE_BITS + _SCORE_BITS + 1
HIDING_BITS = 60  # a masked cross product is within 2**-60 of independent from the product itself
_COPIED_ROWS = 8192


def packing_for(batch_rows: int, all_columns: int) -> Packing:
    """Fields that hold a cross product plus a mask of `bits - 2` bits, or a weighted sum of cross products."""
    product_bits = 2 * VALUE_BITS + batch_rows.bit_length()
    return Packing(product_bits + max(HIDING_BITS + 3, WEIGHT_BITS + all_columns.bit_length() + 1))


def exponents_of(matrix: Floats) -> NDArray[np.intc]:
    """For each column, the power of two that brings it within 1."""
    exponents: NDArray[np.intc] = np.frexp(_largest(matrix))[1]
    return exponents


class Columns:
    def __init__(self, matrix: Floats, names: Sequence[str], sample_weights: Floats | None = None) -> None:
        self.rows, self.width = matrix.shape
        self.matrix = matrix
        self.sample_weights = sample_weights
        self.weighted = matrix if sample_weights is None else matrix * sample_weights[:, None]
        self._names = names
        self._exponents = exponents_of(self.weighted)

    def values(self, rows: Rows) -> Integers:
        """What the other members' columns are multiplied by."""
        values = np.empty((len(rows), self.width), np.int64, order="F")
        for column, exponent in enumerate(self._exponents):  # one at a time, to spare copies of a large table
            values[:, column] = np.rint(np.ldexp(self.weighted[rows, column], VALUE_BITS - exponent))
        return values

    def own_products(self, rows: Rows) -> Floats:
        products = np.zeros((self.width, self.width))
        for some in np.split(rows, range(_COPIED_ROWS, len(rows), _COPIED_ROWS)):
            products += self.weighted[some].T @ self.matrix[some]
        return products

    def weights(self, weights: Floats) -> Integers:
        """Fails the task with `diverged` if one is too large."""
        scaled = np.rint(np.ldexp(weights, _WEIGHT_FRACTION_BITS + self._exponents))
        for position in np.flatnonzero(~(np.abs(scaled) < 2.0**WEIGHT_BITS)).tolist():
            detail = f"the part of the score that comes from {self._names[position]!r} outgrew {2**_SCORE_BITS:,}"
            raise TaskError("diverged", f"training diverged: {detail}")
        integers: Integers = scaled.astype(np.int64)
        return integers

    def real_sums(self, sums: Floats) -> Floats:
        """Undo the scaling of (values.T @ values @ weights), whichever members the last two come from."""
        real: Floats = np.ldexp(sums, self._exponents - 2 * VALUE_BITS - _WEIGHT_FRACTION_BITS)
        return real


def public_integers(matrix: Floats, names: Sequence[str]) -> Integers:
    """Values on one scale that all members know, for products that end as shares. Each is below 2**PUBLIC_BITS."""
    for position in np.flatnonzero(~(_largest(matrix) < 2.0**_SCORE_BITS)).tolist():
        raise TaskError("bad_input", f"{names[position]!r} has values beyond {2**_SCORE_BITS:,}; scale it")
    return np.rint(np.ldexp(matrix, VALUE_BITS)).astype(np.int64)


def _largest(matrix: Floats) -> Floats:
    """The size of each column's largest value."""
    sizes: Floats = np.maximum(matrix.max(axis=0, initial=0), -matrix.min(axis=0, initial=0))
    return sizes
