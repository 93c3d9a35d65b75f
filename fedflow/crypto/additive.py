"""What the additively homomorphic schemes share: a ciphertext is a residue, and multiplying two adds their plaintexts.

A public key is a 2048-bit n and an n-th power h. Multiplying by a power of h leaves a plaintext as it is.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

from gmpy2 import gcd, mpz

from fedflow.crypto.powers import Residue

KEY_BITS = 2048


@dataclass(frozen=True)
class Encoding:
    """Numbers side by side, big-endian, of `size` bytes each."""

    size: int

    def to_bytes(self, values: Iterable[Residue]) -> bytes:
        return b"".join(value.to_bytes(self.size, "big") for value in values)

    def from_bytes(self, data: object, count: int) -> list[Residue]:
        if not isinstance(data, bytes) or len(data) != count * self.size:
            raise ValueError(f"it is not {count} numbers of {self.size} bytes")
        return [mpz.from_bytes(data[at : at + self.size], "big") for at in range(0, len(data), self.size)]


class Powers(Protocol):
    def power(self, exponent: int) -> Residue: ...


class AdditiveKey(ABC):
    """A public key."""

    _scheme: ClassVar[str]
    _degree: ClassVar[int]  # ciphertexts are residues modulo this power of n
    _encoding: ClassVar[Encoding]
    _exponent_bits: ClassVar[int]  # of the power of h that refreshes a ciphertext

    def __init__(self, n: int, h: int) -> None:
        if n.bit_length() != KEY_BITS or n % 2 == 0 or not 1 < h < n**self._degree or gcd(h, n) != 1:
            raise ValueError(f"it is not a {KEY_BITS}-bit {self._scheme} key")
        self.n = mpz(n)
        self._h = mpz(h)
        self._modulus = self.n**self._degree

    def to_bytes(self) -> bytes:
        return self._encoding.to_bytes([self.n, self._h])

    @classmethod
    def from_bytes(cls, data: object) -> Self:
        return cls(*cls._encoding.from_bytes(data, 2))

    def ciphertexts(self, data: object, count: int) -> list[Residue]:
        """Read what the scheme's `to_bytes` wrote. Raises ValueError unless it is `count` of them under this key."""
        values, n = self._encoding.from_bytes(data, count), self.n
        product = mpz(1)
        for value in values:
            product = product * value % n
        if any(value >= self._modulus for value in values) or gcd(product, n) != 1:
            raise ValueError("it is not a ciphertext under this key")
        return values

    def add(self, ciphertexts: Iterable[Residue]) -> Residue:
        total, modulus = mpz(1), self._modulus
        for ciphertext in ciphertexts:
            total = total * ciphertext % modulus
        return total

    def refresh(self, ciphertext: Residue) -> Residue:
        """The same plaintext with new randomness. Whatever returns to the key's owner needs this."""
        return ciphertext * self._powers.power(secrets.randbits(self._exponent_bits)) % self._modulus

    def prepare(self) -> None:
        """Build the table that `refresh` uses, so that worker processes do not each build their own."""
        _ = self._powers

    @cached_property
    def _powers(self) -> Powers:
        return self._tabulate()

    @abstractmethod
    def _tabulate(self) -> Powers:
        """The powers of h."""
