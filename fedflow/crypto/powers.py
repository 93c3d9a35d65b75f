"""Modular powers in bulk, cheaper than one `powmod` each. They are not constant-time."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from gmpy2 import invert, mpz, powmod
from numpy.typing import NDArray

Residue: TypeAlias = mpz

_TEETH = 10
_COMBS = 6  # even, because `squares.py` takes them in pairs
_TOOTH_VALUES = 1 << np.arange(_TEETH)
_TABLE_STARTS = np.arange(_COMBS) << _TEETH


class FixedBase:
    """Powers of one base by the comb method of Lim and Lee (Crypto 1994): one multiplication for about 9 bits.

    The exponent is cut into `_TEETH * _COMBS` runs of bits. Each comb has a table with the product for every subset
    of its runs, so one look-up serves one bit from each of them.
    """

    def __init__(self, base: Residue, modulus: Residue, bits: int) -> None:
        self._modulus, self._bits = modulus, bits
        entries = []
        for teeth in comb_teeth(base, modulus, bits):
            table = [mpz(1)]
            for tooth in teeth:
                table += [entry * tooth % modulus for entry in table]
            entries += table
        self._entries = np.fromiter(entries, object)

    def power(self, exponent: int) -> Residue:
        modulus, result = self._modulus, mpz(1)
        for entries in self._entries[comb_look_ups(exponent, self._bits)].tolist():
            result = result * result % modulus
            for entry in entries:
                result = result * entry % modulus
        return result


def comb_teeth(base: Residue, modulus: Residue, bits: int) -> list[list[Residue]]:
    """For each comb, the power of the base at which each of its runs begins."""
    powers = [base]
    while len(powers) < _TEETH * _COMBS:
        powers.append(powmod(powers[-1], 1 << _run(bits), modulus))
    return [powers[comb * _TEETH : (comb + 1) * _TEETH] for comb in range(_COMBS)]


def comb_look_ups(exponent: int, bits: int) -> NDArray[np.int64]:
    """A row for each place in a run, the highest first, with each comb's position in the tables laid end to end."""
    count = _run(bits) * _TEETH * _COMBS
    if exponent >> count:
        raise ValueError("the exponent is outside the tables' range")
    data = np.frombuffer(exponent.to_bytes(count // 8 + 1, "little"), np.uint8)
    runs = np.unpackbits(data, count=count, bitorder="little").reshape(_COMBS, _TEETH, -1)
    positions: NDArray[np.int64] = (_TOOTH_VALUES @ runs).T[::-1] + _TABLE_STARTS
    return positions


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


def _run(bits: int) -> int:
    return -(-bits // (_TEETH * _COMBS))
