"""Pairwise masks that cancel in a sum.

This is the masking of Bonawitz et al., "Practical Secure Aggregation for Privacy-Preserving Machine Learning"
(CCS 2017), without its recovery from members that drop out.

1. Each member makes a fresh X25519 key, and learns the others' public keys.
2. Each pair derives a shared AES-256 key from them with HKDF.
3. To hide a vector, a member rounds it to fixed point modulo 2^64. For each other member it draws that round's
   AES-CTR stream, which the earlier member of the pair adds and the later one subtracts.

Whoever adds up all the hidden vectors learns their sum. A coalition learns the sum of the members outside it,
and nothing more.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

FRACTION_BITS = 32
_SCALE = float(2**FRACTION_BITS)
_CHUNK = 2**15  # values masked at a time, so that the stream stays in the processor's cache
_ZEROS = memoryview(bytes(8 * _CHUNK))


class MaskKey:
    """One member's key, for one attempt."""

    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw()

    def shared_with(self, public: bytes) -> bytes:
        secret = self._private.exchange(X25519PublicKey.from_public_bytes(public))
        purpose = b"fedflow pairwise mask" + b"".join(sorted((self.public, public)))
        return HKDF(SHA256(), 32, salt=None, info=purpose).derive(secret)


class Masks:
    """One member's masks. All members must call `hide` equally often, with vectors of equal size."""

    def __init__(self, key: MaskKey, public_keys: Sequence[bytes]) -> None:
        """Takes every member's public key, this one's included. Raises ValueError if they cannot be used."""
        if len(public_keys) < 2 or len(set(public_keys)) != len(public_keys) or key.public not in public_keys:
            raise ValueError("masks need distinct keys from at least two members, this one among them")
        self._pairs = [(key.shared_with(other), key.public < other) for other in public_keys if other != key.public]
        self._round = 0
        # Each member keeps within an equal share of the signed range, so the sum cannot wrap round.
        self.limit = float(2 ** (63 - FRACTION_BITS) // len(public_keys) - 1)

    def hide(self, values: NDArray[np.float64]) -> NDArray[np.uint64]:
        """Mask a vector. Raises OverflowError if a value is beyond `limit`, or is not a number."""
        if not -self.limit <= values.min(initial=0) <= values.max(initial=0) <= self.limit:
            raise OverflowError(f"only finite values within {self.limit:.0f} of zero can be summed")
        first_block = self._round.to_bytes(8, "big") + bytes(8)
        self._round += 1
        streams = [
            (Cipher(algorithms.AES256(key), modes.CTR(first_block)).encryptor(), np.add if adds else np.subtract)
            for key, adds in self._pairs
        ]
        hidden = np.empty(len(values), np.uint64)
        for start in range(0, len(values), _CHUNK):
            part = hidden[start : start + _CHUNK]
            scaled = values[start : start + _CHUNK] * _SCALE
            part.view(np.int64)[:] = np.rint(scaled, out=scaled)
            for stream, apply in streams:
                apply(part, np.frombuffer(stream.update(_ZEROS[: part.nbytes]), "<u8"), out=part)
        return hidden


def open_sum(hidden: Iterable[NDArray[np.uint64]]) -> NDArray[np.float64]:
    """The sum of one round's vectors, given every member's."""
    return reduce(np.add, hidden).view(np.int64) / _SCALE
