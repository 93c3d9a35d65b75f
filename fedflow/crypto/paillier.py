"""Paillier's additively homomorphic encryption (Eurocrypt 1999), with 2048-bit keys.

A ciphertext is (1 + m n) h^a mod n^2, where h is a public n-th power. The fixed base is from Damgård, Jurik and
Nielsen, "A generalization of Paillier's public-key system with applications to electronic voting" (2010), and lets
h^a come from a table. Unlike theirs, the exponent a is longer than n. That makes h^a uniform among the powers of h,
so a refreshed ciphertext hides how it was computed even from the key's owner, who can take logarithms modulo the
1024-bit primes far more cheaply than anyone can factor n.

Plaintexts are signed integers smaller than n / 2.
"""

import secrets
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from cryptography.hazmat.primitives.asymmetric import rsa
from gmpy2 import invert, mpz, powmod
from numpy.typing import NDArray

from fedflow.crypto.additive import KEY_BITS, AdditiveKey, Encoding
from fedflow.crypto.powers import Residue
from fedflow.crypto.squares import SquareFixedBase, products_of_powers

Ciphertext: TypeAlias = Residue

PLAINTEXT_BITS = KEY_BITS - 2  # every integer below 2**PLAINTEXT_BITS in size is a plaintext
_EXPONENT_BITS = KEY_BITS + 128
_ENCODING = Encoding(KEY_BITS // 4)
to_bytes = _ENCODING.to_bytes


class PublicKey(AdditiveKey):
    _scheme, _degree, _encoding, _exponent_bits = "Paillier", 2, _ENCODING, _EXPONENT_BITS

    def add_plain(self, ciphertext: Ciphertext, plaintext: int) -> Ciphertext:
        return ciphertext * (1 + plaintext % self.n * self.n) % self._modulus

    def weighted_sums(
        self, ciphertexts: Sequence[Ciphertext], weight_rows: Iterable[NDArray[np.int64]]
    ) -> list[Ciphertext]:
        """A plain matrix times an encrypted vector."""
        return products_of_powers(ciphertexts, weight_rows, self.n)

    def _tabulate(self) -> SquareFixedBase:
        return SquareFixedBase(self._h, self.n, _EXPONENT_BITS)


class PrivateKey:
    """A new key pair. The owner works modulo the square of each prime, which is about four times as fast."""

    def __init__(self) -> None:
        numbers = rsa.generate_private_key(public_exponent=65537, key_size=KEY_BITS).private_numbers()
        n = numbers.p * numbers.q
        h = powmod(2 + secrets.randbelow(n - 3), n, n * n)
        self.public = PublicKey(n, h)
        self._p, self._q = _Prime(numbers.p, n, h), _Prime(numbers.q, n, h)
        self._q_inverse = invert(self._q.value, self._p.value)
        self._q_square_inverse = invert(self._q.square, self._p.square)

    def encrypt(self, plaintext: int) -> Ciphertext:
        if plaintext.bit_length() > PLAINTEXT_BITS:
            raise OverflowError("the plaintext is too large for the key")
        exponent = secrets.randbits(_EXPONENT_BITS)
        at_p, at_q = self._p.noise(exponent), self._q.noise(exponent)
        noise = at_q + (at_p - at_q) * self._q_square_inverse % self._p.square * self._q.square
        return self.public.add_plain(noise, plaintext)

    def decrypt(self, ciphertext: Ciphertext) -> int:
        at_p, at_q = self._p.decrypt(ciphertext), self._q.decrypt(ciphertext)
        value = at_q + (at_p - at_q) * self._q_inverse % self._p.value * self._q.value
        return int(value - self.public.n if 2 * value > self.public.n else value)


class _Prime:
    def __init__(self, value: int, n: int, h: Residue) -> None:
        self.value = mpz(value)
        self.square = self.value * self.value
        self._order = value - 1  # of any n-th power modulo `square`
        self._powers = SquareFixedBase(h % self.square, self.value, value.bit_length())
        self._factor = invert(-(n // value), value)

    def noise(self, exponent: int) -> Residue:
        return self._powers.power(exponent % self._order)

    def decrypt(self, ciphertext: Ciphertext) -> Residue:
        return (powmod(ciphertext, self._order, self.square) - 1) // self.value * self._factor % self.value
