"""Seal a letter so that the coordinator that relays it can neither read nor change it.

The key is HKDF over the two sites' X25519 agreement, a fresh salt and the letter's address, so it is used once.
The sealed form is the salt, the AES-256-GCM ciphertext and the tag.
"""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import AEADDecryptionContext, Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedflow.federation.letters import Letter

_SALT, _TAG = 32, 16
OVERHEAD = _SALT + _TAG


class BrokenSeal(ValueError):
    pass


def agree(own: X25519PrivateKey, other: str | None) -> bytes:
    try:
        return own.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(other or "")))
    except ValueError as error:
        raise BrokenSeal("there is no usable key for the other site") from error


def _cipher(secret: bytes, salt: bytes, letter: Letter) -> Cipher[modes.GCM]:
    key = HKDF(hashes.SHA256(), 32, salt, f"fedflow seal 1 {letter.box}/{letter.file}".encode()).derive(secret)
    return Cipher(algorithms.AES(key), modes.GCM(bytes(12)))


class Sealer:
    def __init__(self, secret: bytes, letter: Letter) -> None:
        self._start = os.urandom(_SALT)
        self._context = _cipher(secret, self._start, letter).encryptor()

    def update(self, data: bytes | memoryview) -> bytes:
        start, self._start = self._start, b""
        return start + self._context.update(data)

    def finalize(self) -> bytes:
        return self._start + self._context.finalize() + self._context.tag


class Opener:
    """What `update` gives must not be used until `finalize` has passed."""

    def __init__(self, secret: bytes, letter: Letter) -> None:
        self._secret, self._letter = secret, letter
        self._held = b""
        self._context: AEADDecryptionContext | None = None

    def update(self, data: bytes | memoryview) -> bytes:
        self._held += data
        if self._context is None:
            if len(self._held) < _SALT:
                return b""
            self._context = _cipher(self._secret, self._held[:_SALT], self._letter).decryptor()
            self._held = self._held[_SALT:]
        ready, self._held = self._held[:-_TAG], self._held[-_TAG:]
        return self._context.update(ready)

    def finalize(self) -> bytes:
        if self._context is None or len(self._held) < _TAG:
            raise BrokenSeal("a relayed message was cut short")
        try:
            return self._context.finalize_with_tag(self._held)
        except InvalidTag as error:
            raise BrokenSeal("a relayed message was changed, or sealed with a key other than the pinned one") from error
