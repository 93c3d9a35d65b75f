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

_VALUE_BITS = 23
_WEIGHT_FRACTION_BITS = 28
_SCORE_BITS = 24  # one column may add up to 2**24 to a score
_WEIGHT_BITS = _SCORE_BITS + _WEIGHT_FRACTION_BITS
_HIDING_BITS = 60  # a masked cross product is within 2**-60 of independent from the product itself


def packing_for(batch_rows: int, all_columns: int) -> Packing:
    """Fields that hold a cross product plus a mask of `bits - 2` bits, or a weighted sum of cross products."""
    product_bits = 2 * _VALUE_BITS + batch_rows.bit_length()
    return Packing(product_bits + max(_HIDING_BITS + 3, _WEIGHT_BITS + all_columns.bit_length() + 1))


class Columns:
    def __init__(self, matrix: Floats, names: Sequence[str]) -> None:
        self.rows, self.width = matrix.shape
        self._matrix = matrix
        self._names = names
        self._exponents = np.frexp(np.maximum(matrix.max(axis=0, initial=0), -matrix.min(axis=0, initial=0)))[1]

    def values(self, rows: Rows) -> Integers:
        scaled: Floats = np.ldexp(self._matrix[rows], _VALUE_BITS - self._exponents)
        return np.rint(scaled).astype(np.int64)

    def weights(self, weights: Floats) -> Integers:
        """Fails the task with `diverged` if one is too large."""
        scaled = np.rint(np.ldexp(weights, _WEIGHT_FRACTION_BITS + self._exponents))
        for position in np.flatnonzero(~(np.abs(scaled) < 2.0**_WEIGHT_BITS)).tolist():
            detail = f"the part of the score that comes from {self._names[position]!r} outgrew {2**_SCORE_BITS:,}"
            raise TaskError("diverged", f"training diverged: {detail}")
        integers: Integers = scaled.astype(np.int64)
        return integers

    def real_sums(self, sums: Floats) -> Floats:
        """Undo the scaling of (values.T @ values @ weights), whichever members the last two come from."""
        real: Floats = np.ldexp(sums, self._exponents - 2 * _VALUE_BITS - _WEIGHT_FRACTION_BITS)
        return real
