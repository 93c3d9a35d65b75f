"""Flags cross eight to a byte, as `numpy.packbits` writes them."""

import numpy as np

from fedflow.components.boosting.tree import Flags
from fedflow.components.vertical.exchange import typed


def read_bits(count: int, sent: object) -> Flags:
    packed = typed(sent, np.ndarray)
    if packed.shape != (-(-count // 8),) or packed.dtype != np.uint8:
        raise ValueError(f"it is not {count} flags")
    return np.unpackbits(packed, count=count).astype(bool)
