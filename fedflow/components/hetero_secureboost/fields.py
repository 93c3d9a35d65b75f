"""How gradients and hessians lie in plaintexts: those of a row side by side, and many sums in one that returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.crypto.okamoto_uchiyama import PLAINTEXT_BITS
from fedflow.crypto.packing import Packing

ROWS_PER_MESSAGE = 16_384
_PRECISION = 14  # bits of a value of average size, its sign included


@dataclass(frozen=True)
class Fields:
    """It follows from public sizes alone, so it tells a host nothing about the values."""

    rows: int
    outputs: int

    @property
    def bits(self) -> int:
        return _PRECISION + self.rows.bit_length()

    @property
    def width(self) -> int:
        """The values in one of a row's plaintexts."""
        return min(2 * self.outputs, PLAINTEXT_BITS // self.bits)

    @property
    def parts(self) -> int:
        """The plaintexts of a row: one, unless a tree has very many outputs."""
        return -(-2 * self.outputs // self.width)

    @property
    def sums_per_ciphertext(self) -> int:
        return PLAINTEXT_BITS // (self.bits * self.width)

    def round(self, values: Floats) -> tuple[NDArray[np.int64], Floats]:
        """Integers of which every sum fits a field, and the size of each column's unit."""
        units = np.abs(values).sum(axis=0) / (2 ** (self.bits - 1) - 1 - self.rows)
        units[units == 0] = 1
        integers = np.rint(values / units).astype(np.int64)
        hessians = integers[:, self.outputs :]
        hessians[hessians == 0] = 1  # or a gain could be divided by nothing
        return integers, units

    def pack(self, row: list[int]) -> list[int]:
        return Packing(self.bits, self.bits * self.width).pack(row)

    def unpack(self, plaintexts: list[int], sums: int) -> NDArray[np.int64]:
        """The values of that many concatenated plaintexts, in a row. Raises ValueError if there is anything else."""
        packing = Packing(self.bits, self.bits * self.width * self.sums_per_ciphertext)
        return np.array(packing.unpack(plaintexts, sums * self.width), np.int64)
