"""Commutative blinding on Curve25519: blinding with two secrets gives the same point in either order.

A point is its 32-byte u-coordinate, and a batch of points is an array of bytes with one row each.
"""

import hashlib
import os
from collections.abc import Iterable

import gmpy2
import numpy as np
from nacl.bindings import crypto_scalarmult
from nacl.exceptions import CryptoError
from numpy.typing import NDArray

Points = NDArray[np.uint8]

POINT_BYTES = 32
_PRIME = gmpy2.mpz(2**255 - 19)
_A = 486662  # the curve is v^2 = u^3 + A u^2 + u
_LOW_255_BITS = gmpy2.mpz(2**255 - 1)  # X25519 ignores the top bit
_DOMAIN = b"fedflow hash to Curve25519, version 1:"


def new_secret() -> bytes:
    return os.urandom(32)


def hash_to_points(texts: Iterable[str]) -> Points:
    """A uniform point of the curve for each text, whose discrete logarithm nobody knows."""
    return _as_points(b"".join([_hash_to_point(text.encode()) for text in texts]))


def blind(secret: bytes, points: Points) -> Points:
    """Multiply each point by the secret. Raises ValueError on a point of low order, which no secret would hide.

    X25519 makes the secret a multiple of 8, so every result lies in the subgroup of prime order.
    """
    data = points.tobytes()
    starts = range(0, len(data), POINT_BYTES)
    try:
        return _as_points(b"".join([crypto_scalarmult(secret, data[start : start + POINT_BYTES]) for start in starts]))
    except CryptoError as error:
        raise ValueError("a point has low order") from error


def _hash_to_point(data: bytes) -> bytes:
    # Half of all u-coordinates lie on the curve's twist, and blinding would leave them there: one bit of each
    # id's hash for anyone to read. So hash again until the point is on the curve, twice on average.
    counter = 0
    while True:
        digest = hashlib.sha256(b"%b%d:%b" % (_DOMAIN, counter, data)).digest()
        u = int.from_bytes(digest, "little") & _LOW_255_BITS
        if gmpy2.jacobi(((u + _A) * u + 1) * u % _PRIME, _PRIME) == 1:
            return digest
        counter += 1


def _as_points(data: bytes) -> Points:
    return np.frombuffer(data, np.uint8).reshape(-1, POINT_BYTES)
