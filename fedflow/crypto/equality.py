"""A private equality test by Diffie-Hellman (Huberman, Franklin and Hogg, EC 1999), on the curve Ed25519.

Each side hashes its value to a point and multiplies it by a secret. Each then multiplies the other's point by the
same secret. The results are equal if the values are. Unlike a plain hash, they cannot be used to test guesses.
"""

import hashlib
import itertools
import os

from nacl import bindings as sodium


class EqualityTest:
    def __init__(self, value: bytes) -> None:
        self._secret = sodium.crypto_core_ed25519_scalar_reduce(os.urandom(64))
        tries = (hashlib.sha256(b"fedflow equality %d:%b" % (count, value)).digest() for count in itertools.count())
        self.offer = self.answer(next(filter(sodium.crypto_core_ed25519_is_valid_point, tries)))

    def answer(self, offer: object) -> bytes:
        """Equal to the other side's answer to this side's offer if, and only if, the values are equal."""
        if not isinstance(offer, bytes) or len(offer) != 32 or not sodium.crypto_core_ed25519_is_valid_point(offer):
            raise ValueError("it is not a point of the group")
        return sodium.crypto_scalarmult_ed25519_noclamp(self._secret, offer)
