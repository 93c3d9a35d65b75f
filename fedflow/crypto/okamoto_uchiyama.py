"""Okamoto and Uchiyama's additively homomorphic encryption (Eurocrypt 1998), with a 2048-bit modulus n = p^2 q.

A ciphertext is g^m h^r mod n, where h is a public n-th power. It is half as long as Paillier's and holds a third as
much, so it is the cheaper choice for many sums of small numbers. Only the key's owner encrypts, so g is not published.
The exponent r is longer than the order of h, so a refreshed ciphertext hides how it was computed even from the owner.

Plaintexts are signed integers, and wrap round modulo the secret p. So the owner must never hand back what it has
decrypted: a sum that was made to overflow would give away the key. Use a key for one attempt only.
"""

import secrets
from collections.abc import Iterable, Sequence
from functools import cached_property

from gmpy2 import gcd, invert, is_prime, mpz, powmod

from fedflow.crypto.powers import FixedBase, Residue, inverses

KEY_BITS = 2048
_PRIME_BITS = 683
PLAINTEXT_BITS = _PRIME_BITS - 2  # every integer below 2**PLAINTEXT_BITS in size is a plaintext
_EXPONENT_BITS = 2 * _PRIME_BITS + 128
_BYTES = KEY_BITS // 8
NOTHING = mpz(1)  # the sum of no ciphertexts


class PublicKey:
    def __init__(self, n: int, h: int) -> None:
        if n.bit_length() != KEY_BITS or n % 2 == 0 or not 1 < h < n or gcd(h, n) != 1:
            raise ValueError(f"it is not a {KEY_BITS}-bit Okamoto-Uchiyama key")
        self.n = mpz(n)
        self._h = mpz(h)

    def to_bytes(self) -> bytes:
        return to_bytes([self.n, self._h])

    @classmethod
    def from_bytes(cls, data: object) -> "PublicKey":
        return cls(*_integers(data, 2))

    def ciphertexts(self, data: object, count: int) -> list[Residue]:
        """Read what `to_bytes` wrote. Raises ValueError unless it is `count` ciphertexts under this key."""
        values = _integers(data, count)
        if any(value >= self.n for value in values) or gcd(self.add(values), self.n) != 1:
            raise ValueError("it is not a ciphertext under this key")
        return values

    def add(self, ciphertexts: Iterable[Residue]) -> Residue:
        total, n = NOTHING, self.n
        for ciphertext in ciphertexts:
            total = total * ciphertext % n
        return total

    def add_by_group(self, ciphertexts: Sequence[Residue], groups: Sequence[int], count: int) -> list[Residue]:
        """The sum of each of `count` groups, given each ciphertext's group."""
        totals, n = [NOTHING] * count, self.n
        for group, ciphertext in zip(groups, ciphertexts, strict=True):
            totals[group] = totals[group] * ciphertext % n
        return totals

    def subtract(self, wholes: Sequence[Residue], parts: Sequence[Residue]) -> list[Residue]:
        return [whole * inverse % self.n for whole, inverse in zip(wholes, inverses(parts, self.n), strict=True)]

    def multiply(self, ciphertext: Residue, factor: int) -> Residue:
        return powmod(ciphertext, factor, self.n)

    def concatenate(self, ciphertexts: Sequence[Residue], bits: int) -> Residue:
        """One ciphertext that holds each plaintext in a field of `bits` bits, the first in the lowest."""
        total = ciphertexts[-1]
        for ciphertext in reversed(ciphertexts[:-1]):
            total = self.multiply(total, 1 << bits) * ciphertext % self.n
        return total

    def refresh(self, ciphertext: Residue) -> Residue:
        """The same plaintext with new randomness. Whatever returns to the key's owner needs this."""
        return ciphertext * self._powers.power(secrets.randbits(_EXPONENT_BITS)) % self.n

    def prepare(self) -> None:
        """Build the table that `refresh` uses, so that worker processes do not each build their own."""
        _ = self._powers

    @cached_property
    def _powers(self) -> FixedBase:
        return FixedBase(self._h, self.n, _EXPONENT_BITS)


class PrivateKey:
    """A new key pair. The owner works modulo p^2 and q apart, where g is 1 + p and 1."""

    def __init__(self) -> None:
        self._p, self._q = _prime(_PRIME_BITS), _prime(KEY_BITS - 2 * _PRIME_BITS)
        self._square = self._p * self._p
        n = self._square * self._q
        h = powmod(2 + secrets.randbelow(n - 3), n, n)
        self.public = PublicKey(n, h)
        self._powers_p = FixedBase(h % self._square, self._square, _PRIME_BITS)
        self._powers_q = FixedBase(h % self._q, self._q, _PRIME_BITS)
        self._square_inverse = invert(self._square, self._q)

    def encrypt(self, plaintext: int) -> Residue:
        if plaintext.bit_length() > PLAINTEXT_BITS:
            raise OverflowError("the plaintext is too large for the key")
        p, q, exponent = self._p, self._q, mpz(secrets.randbits(_EXPONENT_BITS))
        at_p = (1 + plaintext * p) * self._powers_p.power(exponent % (p - 1)) % self._square
        at_q = self._powers_q.power(exponent % (q - 1))
        return at_p + (at_q - at_p) * self._square_inverse % q * self._square

    def decrypt(self, ciphertext: Residue) -> int:
        p = self._p
        value = (1 - powmod(ciphertext, p - 1, self._square)) // p % p  # the power is 1 - m p
        return int(value - p if 2 * value > p else value)


def to_bytes(ciphertexts: Iterable[Residue]) -> bytes:
    return b"".join(ciphertext.to_bytes(_BYTES, "big") for ciphertext in ciphertexts)


def _prime(bits: int) -> Residue:
    """The top three bits are set, so that the product of three such primes has all of their bits."""
    while not is_prime(candidate := mpz(secrets.randbits(bits) | 7 << bits - 3 | 1), 32):
        pass
    return candidate


def _integers(data: object, count: int) -> list[Residue]:
    if not isinstance(data, bytes) or len(data) != count * _BYTES:
        raise ValueError(f"it is not {count} numbers of {_BYTES} bytes")
    return [mpz.from_bytes(data[at : at + _BYTES], "big") for at in range(0, len(data), _BYTES)]
