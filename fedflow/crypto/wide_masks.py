"""Pairwise masks for integers of any width, such as Paillier plaintexts. `masks.py` describes the protocol."""

import hashlib
from collections.abc import Sequence

from fedflow.crypto.masks import MaskKey

_SPARE_BYTES = 16  # so that a draw is uniform modulo any number, to within 2**-128


class WideMasks:
    """One member's masks for one series of sums. All members must call `hide` equally often, with equal lengths.

    A key may serve several series if each has its own `purpose`. With no others, nothing is hidden.
    """

    def __init__(self, key: MaskKey, others: Sequence[bytes], modulus: int, purpose: str) -> None:
        self._pairs = [(key.shared_with(other), 1 if key.public < other else -1) for other in others]
        self._modulus = modulus
        self._purpose = purpose.encode()
        self._round = 0

    def hide(self, values: Sequence[int]) -> list[int]:
        size = self._modulus.bit_length() // 8 + 1 + _SPARE_BYTES
        hidden = list(values)
        for secret, sign in self._pairs:
            stream = hashlib.shake_256(secret + self._round.to_bytes(8) + self._purpose).digest(size * len(values))
            for index in range(len(values)):
                hidden[index] += sign * int.from_bytes(stream[index * size : (index + 1) * size])
        self._round += 1
        return [value % self._modulus for value in hidden]
