"""Secure sums of values of any size.

A secure sum has a fixed point, while gradients and losses are as large as the labels make them. So the members first
add up the values' sizes, roughly and then finely, and scale by a power of two that fits the result.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.components.training.secure_sum import SecureSum, Sum
from fedflow.crypto.masks import FRACTION_BITS

_FIRST_SHIFT = -90  # makes room for sizes of about 1e35


@dataclass(frozen=True)
class Pool:
    """Adds up arrays with a scale for each place of their last axis. Raises OverflowError as `SecureSum` does."""

    sums: SecureSum
    shifts: NDArray[np.int64]

    @classmethod
    def fitting(cls, sums: SecureSum, members: int, rows: Floats) -> "Pool":
        """One with room for a sum over any of every member's `rows`."""
        sizes = np.abs(rows).sum(axis=0)
        room = 62 - FRACTION_BITS - members.bit_length()
        pool = cls(sums, np.full(len(sizes), _FIRST_SHIFT))
        for _ in range(2):
            rounding = np.ldexp(float(members), -FRACTION_BITS - pool.shifts)
            pool = cls(sums, room - np.frexp(pool.values(sizes) + rounding)[1].astype(np.int64))
        return pool

    def add(self, own: Floats) -> Sum:
        total = self.sums.add(np.ldexp(own, self.shifts).ravel())
        return Sum(np.ldexp(total.values.reshape(own.shape), -self.shifts), total.checkpoint_due)

    def values(self, own: Floats) -> Floats:
        return self.add(own).values
