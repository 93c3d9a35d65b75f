"""Modular powers in bulk, cheaper than one `powmod` each. They are not constant-time."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from gmpy2 import invert, mpz, powmod
from numpy.typing import NDArray

Residue: TypeAlias = mpz


class FixedBase:
    """Powers of one base from a table: one multiplication for each `window` bits of the exponent."""

    def __init__(self, base: Residue, modulus: Residue, bits: int, window: int) -> None:
        self._modulus = modulus
        self._window = window
        self._rows: list[list[Residue]] = []
        for _ in range(0, bits, window):
            row = [mpz(1)]
            for _ in range(1 << window):
                row.append(row[-1] * base % modulus)
            base = row.pop()
            self._rows.append(row)

    def power(self, exponent: int) -> Residue:
        modulus, window, digit = self._modulus, self._window, (1 << self._window) - 1
        result = mpz(1)
        for row in self._rows:
            result = result * row[exponent & digit] % modulus
            exponent >>= window
        if exponent:
            raise ValueError("the exponent is outside the table's range")
        return result


def products_of_powers(
    bases: Sequence[Residue], exponent_rows: Iterable[NDArray[np.int64]], modulus: Residue
) -> list[Residue]:
    """For each row of exponents, all below 2**61 in size, the product of `bases[i] ** row[i]`.

    This is Pippenger's bucket method with signed digits. The bases must be invertible.
    """
    pairs = list(zip(bases, _inverses(bases, modulus), strict=True))
    return [_product(pairs, exponents, modulus) for exponents in exponent_rows]


def _inverses(values: Sequence[Residue], modulus: Residue) -> list[Residue]:
    """Montgomery's trick: one inversion in all, and three multiplications for each value."""
    prefixes = [mpz(1)]
    for value in values:
        prefixes.append(prefixes[-1] * value % modulus)
    rest = invert(prefixes.pop(), modulus)
    inverses = []
    for value in reversed(values):
        inverses.append(rest * prefixes.pop() % modulus)
        rest = rest * value % modulus
    return inverses[::-1]


def _product(pairs: list[tuple[Residue, Residue]], exponents: NDArray[np.int64], modulus: Residue) -> Residue:
    bits = int(np.abs(exponents).max(initial=0)).bit_length() + 1
    window = min(range(2, 15), key=lambda size: -(-bits // size) * (len(pairs) + (1 << size - 1)))
    half = 1 << window - 1
    places = []
    for _ in range(-(-bits // window) - 1):
        places.append(((exponents + half) & (2 * half - 1)) - half)
        exponents = (exponents - places[-1]) >> window
    result = mpz(1)
    for digits in [exponents, *reversed(places)]:
        buckets = [mpz(1)] * (int(np.abs(digits).max(initial=0)) + 1)
        for digit, (base, inverse) in zip(digits.tolist(), pairs, strict=True):
            if digit > 0:
                buckets[digit] = buckets[digit] * base % modulus
            elif digit:
                buckets[-digit] = buckets[-digit] * inverse % modulus
        result = powmod(result, 2 * half, modulus)
        running = mpz(1)
        for bucket in buckets[:0:-1]:  # bucket d joins `running` with d rounds to go, which raises it to the power d
            running = running * bucket % modulus
            result = result * running % modulus
    return result
