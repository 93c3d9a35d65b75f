"""The guest's side of growing one tree. `task.py` describes the protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.boosting.growing import Branch, ColumnSplitter, Division, grow
from fedflow.components.boosting.tree import Flags, HostTest, Rows, Tree
from fedflow.components.hetero_secureboost.fields import ROWS_PER_MESSAGE, Fields
from fedflow.components.hetero_secureboost.turns import Turn
from fedflow.components.receiving import flags, receive, typed
from fedflow.components.training.matrix import Floats
from fedflow.crypto.okamoto_uchiyama import PrivateKey, to_bytes
from fedflow.crypto.powers import Residue
from fedflow.runtime.context import Context
from fedflow.spec.members import Member

_BATCH = 256  # encryptions or decryptions: about a tenth of a second


def grow_with_hosts(
    context: Context, key: PrivateKey, turn: Turn, own: ColumnSplitter, learning_rate: float
) -> tuple[Tree, Rows]:
    """The tree and each row's leaf. Splits are chosen on rounded sums, so that every party's compare alike."""
    exact, counted = own.sums, own.sums[:, -1] > 0
    fields = Fields(int(counted.sum()), exact.shape[1] // 2)
    integers, units = fields.round(exact[counted, :-1])
    for host in turn.hosts:
        context.send(host, "sampled_rows", np.packbits(counted))
    for start in range(0, len(integers), ROWS_PER_MESSAGE):
        rows = integers[start : start + ROWS_PER_MESSAGE]
        batches = [rows[at : at + _BATCH] for at in range(0, len(rows), _BATCH)]
        encrypted = b"".join(context.map(partial(_encrypt, key, fields), batches))
        for host in turn.hosts:
            context.send(host, "gradients", encrypted)
    rounded = exact.copy()
    rounded[counted, :-1] = integers * units
    splitter = _JointSplitter(context, key, turn, replace(own, sums=rounded), fields, units)
    tree, leaves = grow(splitter, len(exact), rounded.sum(axis=0), own.criterion, turn.depth, learning_rate)
    for host in turn.hosts:
        context.send(host, "nodes", None)
    totals = np.column_stack([np.bincount(leaves, channel, len(tree)) for channel in exact.T])
    for node, sums in zip(tree, totals, strict=True):
        if node.test is None:
            node.value = (learning_rate * own.criterion.weights(sums)).tolist()
    return tree, leaves


@dataclass(frozen=True)
class _JointSplitter:
    context: Context
    key: PrivateKey
    turn: Turn
    own: ColumnSplitter
    fields: Fields
    units: Floats

    def __call__(self, level: Sequence[Branch], depth: int) -> list[Division | None]:
        hosts = self.turn.hosts if depth in self.turn.host_levels else ()
        nodes = np.full(len(self.own.sums), -1, np.int32)
        for place, branch in enumerate(level):
            nodes[branch.rows] = place
        for host in hosts:
            self.context.send(host, "nodes", {"nodes": nodes, "parents": [branch.parent for branch in level]})
        divisions: list[Division | None] = [None] * len(level)
        if depth in self.turn.guest_levels:
            divisions = self.own(level, depth)
        won: dict[Member, list[tuple[int, int, float]]] = {host: [] for host in hosts}
        for place, (branch, division) in enumerate(zip(level, divisions, strict=True)):
            winner, position, gain = None, 0, division.gain if division else 0.0
            for host in hosts:
                best = self.own.criterion.best(self._candidates(host), branch.totals)
                if best and best[1] > gain * (1 + 1e-10):  # a tie goes to the guest, which needs nobody to apply it
                    winner, (position, gain) = host, best
            if winner:
                won[winner].append((place, position, gain))
        for host, wins in won.items():
            self.context.send(host, "chosen", [win[:2] for win in wins])
        for host, wins in won.items():
            read = partial(_read_divisions, [len(level[place].rows) for place, _, _ in wins])
            for (place, _, gain), (number, left) in zip(wins, receive(self.context, host, "sides", read), strict=True):
                sums = self.own.sums[level[place].rows[left]].sum(axis=0)
                divisions[place] = Division(HostTest(host.party, number), gain, left, sums)
        return divisions

    def _candidates(self, host: Member) -> Floats:
        """What goes left in each of the host's splits of the next node. The host has checked the counts."""

        def read(sent: Any) -> Floats:
            count, fields = typed(sent["count"], int), self.fields
            sums, each = count * fields.parts, fields.sums_per_ciphertext
            ciphertexts = self.key.public.ciphertexts(sent["sums"], -(-sums // each))
            left = np.zeros((count, 2 * fields.outputs + 1))
            if count:
                batches = [
                    (ciphertexts[at : at + _BATCH], min(_BATCH * each, sums - at * each))
                    for at in range(0, len(ciphertexts), _BATCH)
                ]
                integers = np.concatenate(self.context.map(partial(_decrypt, self.key, fields), batches))
                left[:, :-1] = integers.reshape(count, -1)[:, : len(self.units)] * self.units
            return left

        return receive(self.context, host, "split_sums", read)


def _encrypt(key: PrivateKey, fields: Fields, rows: NDArray[np.int64]) -> bytes:
    return to_bytes(key.encrypt(plaintext) for row in rows.tolist() for plaintext in fields.pack(row))


def _decrypt(key: PrivateKey, fields: Fields, batch: tuple[list[Residue], int]) -> NDArray[np.int64]:
    ciphertexts, sums = batch
    return fields.unpack([key.decrypt(ciphertext) for ciphertext in ciphertexts], sums)


def _read_divisions(sizes: list[int], sent: Any) -> list[tuple[int, Flags]]:
    return [(typed(number, int), flags(bits, size)) for size, (number, bits) in zip(sizes, sent, strict=True)]
