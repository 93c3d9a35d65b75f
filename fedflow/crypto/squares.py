"""Powers in bulk modulo a square n^2, at about half the cost of plain multiplications. They are not constant-time.

An invertible residue is head * (1 + tail * n), with the head below n. In a product the tails just add up, and the heads
are half as long as the modulus, so two of them can be multiplied together before anything is reduced. The results are
the very residues that `powmod` would give.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from gmpy2 import invert, mpz, powmod
from numpy.typing import NDArray

from fedflow.crypto.powers import Residue, comb_look_ups, comb_teeth, inverses

_Split = tuple[Residue, Residue]  # head and tail
_ONE = mpz(1)
_BUCKET_COST = 3  # what summing up one bucket costs, in units of putting one base into it


class SquareFixedBase:
    """Like `FixedBase`, modulo the square of `n`. The base must be invertible."""

    def __init__(self, base: Residue, n: Residue, bits: int) -> None:
        self._n, self._square, self._bits = n, n * n, bits
        entries = [entry for teeth in comb_teeth(base, self._square, bits) for entry in _subset_products(teeth, n)]
        self._heads, self._tails = (np.fromiter(part, object) for part in zip(*entries, strict=True))

    def power(self, exponent: int) -> Residue:
        positions, square, result, tails = comb_look_ups(exponent, self._bits), self._square, _ONE, mpz(0)
        pairs = self._heads[positions[:, ::2]] * self._heads[positions[:, 1::2]]
        for factors, tail in zip(pairs.tolist(), self._tails[positions].sum(axis=1).tolist(), strict=True):
            result, tails = result * result % square, 2 * tails + tail
            for factor in factors:
                result = result * factor % square
        return _join(result, tails, self._n)


def products_of_powers(
    bases: Sequence[Residue], exponent_rows: Iterable[NDArray[np.int64]], n: Residue
) -> list[Residue]:
    """For each row of exponents, all below 2**61 in size, the product of `bases[i] ** row[i]` modulo n^2.

    This is Pippenger's bucket method with signed digits. The bases must be invertible.
    """
    pairs = _with_inverses(bases, n)
    return [_product(pairs, exponents, n) for exponents in exponent_rows]


def _join(head: Residue, tail: Residue, n: Residue) -> Residue:
    return (head + head * tail % n * n) % (n * n)


def _with_inverses(values: Sequence[Residue], n: Residue) -> list[tuple[_Split, _Split]]:
    """Each value and its inverse, split."""
    parts = [divmod(value, n) for value in values]
    pairs = []
    for (high, head), inverse in zip(parts, inverses([head for _, head in parts], n), strict=True):
        tail = high * inverse % n
        # head * inverse is 1 + k n, so the inverse of the head modulo n^2 has the tail -k.
        pairs.append(((head, tail), (inverse, -(head * inverse // n) - tail)))
    return pairs


def _subset_products(values: Sequence[Residue], n: Residue) -> list[_Split]:
    table, head_inverses = [(_ONE, mpz(0))], [_ONE]
    for value in values:
        high, factor = divmod(value, n)
        factor_inverse = invert(factor, n)
        factor_tail = high * factor_inverse % n
        for (head, tail), inverse in list(zip(table, head_inverses, strict=True)):
            carry, product = divmod(head * factor, n)
            head_inverses.append(inverse * factor_inverse % n)
            table.append((product, (tail + factor_tail + carry * head_inverses[-1]) % n))
    return table


def _product(pairs: list[tuple[_Split, _Split]], exponents: NDArray[np.int64], n: Residue) -> Residue:
    bits = int(np.abs(exponents).max(initial=0)).bit_length() + 1
    window = min(range(2, 15), key=lambda size: -(-bits // size) * (len(pairs) + (_BUCKET_COST << size - 1)))
    half, square = 1 << window - 1, n * n
    places = []
    for _ in range(-(-bits // window) - 1):
        places.append(((exponents + half) & (2 * half - 1)) - half)
        exponents = (exponents - places[-1]) >> window
    result, tails = _ONE, mpz(0)
    for digits in [exponents, *reversed(places)]:
        result, tails, running = powmod(result, 2 * half, square), tails << window, _ONE
        # Bucket d joins `running` with d rounds to go, which raises it to the power d.
        for digit, (heads, tail) in reversed(list(enumerate(_buckets(pairs, digits, square)))[1:]):
            running = running * heads % square
            result = result * running % square
            tails += digit * tail
    return _join(result, tails, n)


def _buckets(pairs: list[tuple[_Split, _Split]], digits: NDArray[np.int64], square: Residue) -> list[_Split]:
    """For each size of digit, the product of those bases' heads and the sum of their tails."""
    count = int(np.abs(digits).max(initial=0)) + 1
    products, waiting, tails = [_ONE] * count, [_ONE] * count, [mpz(0)] * count
    for size, negative, pair in zip(np.abs(digits).tolist(), (digits < 0).tolist(), pairs, strict=True):
        if size:
            head, tail = pair[negative]
            tails[size] += tail
            if (other := waiting[size]) is _ONE:
                waiting[size] = head
            else:
                products[size] = products[size] * (head * other) % square
                waiting[size] = _ONE
    return [(product * head, tail) for product, head, tail in zip(products, waiting, tails, strict=True)]
