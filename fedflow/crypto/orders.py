"""Secret orders."""

import hashlib

import numpy as np
from numpy.typing import NDArray


def permutation(key: bytes, length: int) -> NDArray[np.intp]:
    """NumPy's generators are not cryptographic, so this sorts by the output of one that is."""
    return np.argsort(np.frombuffer(hashlib.shake_256(key).digest(8 * length), "<u8"), kind="stable")
