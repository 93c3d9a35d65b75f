"""One member streams its rows, packed and encrypted, and others raise them to their own columns.

That gives each of those the products of both members' columns under the sender's key. A message holds a chunk of rows,
and as many of the sender's columns as fit one plaintext.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fedflow.components.receiving import receive
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.bulk import encrypt_all, weigh_all
from fedflow.components.vertical.fixed_point import Integers
from fedflow.crypto.packing import Packing
from fedflow.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from fedflow.runtime.context import Context
from fedflow.spec.members import Member

_CHUNK_ROWS = 65_536  # 34 MB of ciphertext; smaller chunks make Pippenger's method slower
_CHUNKS_AHEAD = 2  # how far the sender may run ahead, so that its rows do not pile up at a receiver


def chunks_of(rows: Rows) -> list[Rows]:
    return np.array_split(rows, -(-len(rows) // _CHUNK_ROWS))


class RowSender:
    def __init__(self, context: Context, key: PrivateKey, packing: Packing, receivers: Sequence[Member]) -> None:
        self._context, self._key, self._packing, self._receivers = context, key, packing, receivers
        self._ahead = 0

    def send(self, values: Integers, group: int) -> None:
        """Send one group of a chunk's columns."""
        fields = self._packing.fields
        plaintexts = [self._packing.pack(row.tolist())[0] for row in values[:, group * fields : (group + 1) * fields]]
        rows = encrypt_all(self._context, self._key, plaintexts)
        self._wait(_CHUNKS_AHEAD - 1)
        for receiver in self._receivers:
            self._context.send(receiver, "encrypted_rows", rows)
        self._ahead += 1

    def finish(self) -> None:
        self._wait(0)

    def _wait(self, most_ahead: int) -> None:
        while self._ahead > most_ahead:
            for receiver in self._receivers:
                self._context.receive(receiver, "rows_taken")
            self._ahead -= 1


class RowProducts:
    """A receiver's running sums. `groups[k][j]` holds its column j times the sender's k-th group of columns."""

    def __init__(self, context: Context, sender: Member, key: PublicKey) -> None:
        self._context, self._sender, self._key = context, sender, key
        self.groups: list[list[Ciphertext]] = []

    def take(self, values: Integers, group: int) -> None:
        """Receive what `RowSender.send` sent. `values` are this member's own, in the same rows."""
        context, key = self._context, self._key
        rows = receive(context, self._sender, "encrypted_rows", partial(key.ciphertexts, count=len(values)))
        context.send(self._sender, "rows_taken", None)
        products = weigh_all(context, key, rows, values.T)
        if group == len(self.groups):
            self.groups.append(products)
        else:
            self.groups[group] = [key.add(pair) for pair in zip(self.groups[group], products, strict=True)]
