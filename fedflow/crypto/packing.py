"""Several signed integers in one plaintext, so that one homomorphic operation acts on all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fedflow.crypto.paillier import PLAINTEXT_BITS


@dataclass(frozen=True)
class Packing:
    """Each value has a field of `bits` bits, its sign included.

    Sums and multiples of packed vectors unpack rightly while every result fits its field. A carry from one field
    into the next cannot be seen afterwards, so the caller must choose `bits` from a bound on the results.
    """

    bits: int
    capacity: int = PLAINTEXT_BITS  # the bits of a plaintext that are used

    @property
    def fields(self) -> int:
        return self.capacity // self.bits

    def plaintexts(self, values: int) -> int:
        return -(-values // self.fields)

    def pack(self, values: Sequence[int]) -> list[int]:
        if any(value.bit_length() >= self.bits for value in values):
            raise OverflowError(f"a value does not fit in {self.bits} bits")
        return [
            sum(value << place * self.bits for place, value in enumerate(values[start : start + self.fields]))
            for start in range(0, len(values), self.fields)
        ]

    def unpack(self, plaintexts: Iterable[int], count: int) -> list[int]:
        """Raises ValueError if the plaintexts hold anything but `count` values."""
        half = 1 << self.bits - 1
        values: list[int] = []
        for rest in plaintexts:
            for _ in range(min(self.fields, count - len(values))):
                values.append((rest + half) % (2 * half) - half)
                rest = (rest - values[-1]) >> self.bits
            if rest:
                raise ValueError("a plaintext holds more than its fields")
        if len(values) != count:
            raise ValueError(f"the plaintexts hold fewer than {count} values")
        return values
