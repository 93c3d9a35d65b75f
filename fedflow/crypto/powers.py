"""Modular powers in bulk, cheaper than one `powmod` each. They are not constant-time."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from gmpy2 import invert, mpz, powmod
from numpy.typing import NDArray

Residue: TypeAlias = mpz

_TEETH = 10
_COMBS = 6


class FixedBase:
    """Powers of one base by the comb method of Lim and Lee (Crypto 1994): one multiplication for about 9 bits.

    The exponent is cut into `_TEETH * _COMBS` runs of bits. Each comb has a table with the product for every subset
    of its runs, so one look-up serves one bit from each of them.
    """

    def __init__(self, base: Residue, modulus: Residue, bits: int) -> None:
        self._modulus = modulus
        self._run = -(-bits // (_TEETH * _COMBS))
        self._tables: list[list[Residue]] = []
        for _ in range(_COMBS):
            table = [mpz(1)]
            for _ in range(_TEETH):
                table += [entry * base % modulus for entry in table]
                base = powmod(base, 1 << self._run, modulus)
            self._tables.insert(0, table)

    def power(self, exponent: int) -> Residue:
        modulus, run, span = self._modulus, self._run, self._run * _TEETH
        if exponent >> span * _COMBS:
            raise ValueError("the exponent is outside the tables' range")
        bits = format(exponent, f"0{span * _COMBS}b")
        combs = [(table, bits[index * span : (index + 1) * span]) for index, table in enumerate(self._tables)]
        result = mpz(1)
        for place in range(run):
            result = result * result % modulus
            for table, part in combs:
                result = result * table[int(part[place::run], 2)] % modulus
        return result


def products_of_powers(
    bases: Sequence[Residue], exponent_rows: Iterable[NDArray[np.int64]], modulus: Residue
) -> list[Residue]:
    """For each row of exponents, all below 2**61 in size, the product of `bases[i] ** row[i]`.

    This is Pippenger's bucket method with signed digits. The bases must be invertible.
    """
    pairs = list(zip(bases, inverses(bases, modulus), strict=True))
    return [_product(pairs, exponents, modulus) for exponents in exponent_rows]


def inverses(values: Sequence[Residue], modulus: Residue) -> list[Residue]:
    """Montgomery's trick: one inversion in all, and three multiplications for each value."""
    prefixes = [mpz(1)]
    for value in values:
        prefixes.append(prefixes[-1] * value % modulus)
    rest = invert(prefixes.pop(), modulus)
    found = []
    for value in reversed(values):
        found.append(rest * prefixes.pop() % modulus)
        rest = rest * value % modulus
    return found[::-1]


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
