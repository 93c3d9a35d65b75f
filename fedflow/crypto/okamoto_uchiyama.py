"""Okamoto and Uchiyama's additively homomorphic encryption (Eurocrypt 1998), with a 2048-bit modulus n = p^2 q.

A ciphertext is g^m h^r mod n, where h is a public n-th power. It is half as long as Paillier's and holds a third as
much, so it is the cheaper choice for many sums of small numbers. Only the key's owner encrypts, so g is not published.
The exponent r is longer than the order of h, so a refreshed ciphertext hides how it was computed even from the owner.

Plaintexts are signed integers, and wrap round modulo the secret p. So the owner must never hand back what it has
decrypted: a sum that was made to overflow would give away the key. Use a key for one attempt only.
"""

import secrets
from collections.abc import Sequence

from gmpy2 import invert, is_prime, mpz, powmod

from fedflow.crypto.additive import KEY_BITS, AdditiveKey, Encoding
from fedflow.crypto.powers import FixedBase, Residue, inverses

_PRIME_BITS = 683
PLAINTEXT_BITS = _PRIME_BITS - 2  # every integer below 2**PLAINTEXT_BITS in size is a plaintext
_EXPONENT_BITS = 2 * _PRIME_BITS + 128
_ENCODING = Encoding(KEY_BITS // 8)
to_bytes = _ENCODING.to_bytes
NOTHING = mpz(1)  # the sum of no ciphertexts


class PublicKey(AdditiveKey):
    _scheme, _degree, _encoding, _exponent_bits = "Okamoto-Uchiyama", 1, _ENCODING, _EXPONENT_BITS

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

    def _tabulate(self) -> FixedBase:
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


def _prime(bits: int) -> Residue:
    """The top three bits are set, so that the product of three such primes has all of their bits."""
    while not is_prime(candidate := mpz(secrets.randbits(bits) | 7 << bits - 3 | 1), 32):
        pass
    return candidate
