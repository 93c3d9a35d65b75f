"""The two costly Paillier operations, spread over the task's cores when there are enough to repay the workers."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from fedflow.components.vertical.fixed_point import Integers
from fedflow.crypto.paillier import Ciphertext, PrivateKey, PublicKey, to_bytes
from fedflow.runtime.context import Context

_ENCRYPTIONS = 256  # each of these is about 0.2 s of work
_PRODUCTS = 8192


def encrypt_all(context: Context, key: PrivateKey, plaintexts: Sequence[int]) -> bytes:
    batches = (plaintexts[start : start + _ENCRYPTIONS] for start in range(0, len(plaintexts), _ENCRYPTIONS))
    return b"".join(context.map(partial(_encrypt, key), batches))


def weigh_all(context: Context, key: PublicKey, ciphertexts: Sequence[Ciphertext], rows: Integers) -> list[Ciphertext]:
    """For each row of weights, the weighted sum of the ciphertexts."""
    batches = np.array_split(rows, max(1, min(context.spread, len(rows), rows.size // _PRODUCTS)))
    return list(chain.from_iterable(context.map(partial(key.weighted_sums, ciphertexts), batches)))


def _encrypt(key: PrivateKey, plaintexts: Sequence[int]) -> bytes:
    return to_bytes(map(key.encrypt, plaintexts))
