"""A host's side of growing one tree. `task.py` describes the protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.boosting.columns import BinnedColumns
from fedflow.components.boosting.growing import smaller_siblings
from fedflow.components.boosting.splits import Criterion, cut_at, distinct_cuts, histogram
from fedflow.components.boosting.tree import Rows, Test
from fedflow.components.hetero_secureboost.fields import ROWS_PER_MESSAGE, Fields
from fedflow.components.hetero_secureboost.zeros import Zeros
from fedflow.components.receiving import flags, receive, shaped, typed
from fedflow.crypto.okamoto_uchiyama import PublicKey, to_bytes
from fedflow.crypto.orders import permutation
from fedflow.crypto.powers import Residue
from fedflow.runtime.context import Context

_Histogram = list[list[Residue]]  # for each part of a row: by usable column and bin, flattened
_ADDITIONS = 50_000  # in a batch, at least: about a tenth of a second
_CIPHERTEXTS = 64  # likewise, to concatenate


@dataclass(frozen=True)
class HostTree:
    context: Context
    key: PublicKey
    zeros: Zeros
    columns: BinnedColumns
    usable: Rows
    criterion: Criterion
    secret: bytes  # decides the shuffles

    def grow(self, outputs: int, levels: int, first_number: int) -> list[Test]:
        """Serve the guest until the tree is done. Returns the splits that were chosen here."""
        context, guest, total = self.context, self.context.guest, self.columns.bins.shape[1]
        counted = receive(context, guest, "sampled_rows", partial(flags, count=total))
        fields = Fields(int(counted.sum()), outputs)
        self._stock_zeros(fields, levels)
        gradients = np.empty((total, fields.parts), object)
        gradients[counted] = np.fromiter(self._gradients(fields), object).reshape(-1, fields.parts)
        tests: list[Test] = []
        above: list[_Histogram] = []
        while level := receive(context, guest, "nodes", partial(_read_level, total, len(above))):
            sampled = [rows[counted[rows]] for rows, _ in level]
            known = {at: self._add_up(gradients, sampled[at]) for at in smaller_siblings(list(map(len, sampled)))}
            above = [
                known[at] if at in known else list(map(self.key.subtract, above[parent], known[at ^ 1]))
                for at, (_, parent) in enumerate(level)
            ]
            offers = [self._offer(fields, rows, sums) for rows, sums in zip(sampled, above, strict=True)]
            sides = []
            for place, position in receive(context, guest, "chosen", partial(_read_chosen, offers)):
                cut = cut_at(position, self.usable, self.columns.width)
                sides.append((first_number + len(tests), np.packbits(self.columns.goes_left(cut, level[place][0]))))
                tests.append(self.columns.test(cut))
            context.send(guest, "sides", sides)
        return tests

    def _stock_zeros(self, fields: Fields, levels: int) -> None:
        """What a full tree needs, as far as the wait for the gradients allows: a zero costs two encryptions."""
        sums = fields.parts * sum(len(self.columns.points[column]) for column in self.usable)
        needed = (2**levels - 1) * -(-sums // fields.sums_per_ciphertext)
        self.zeros.stock(min(needed, fields.rows * fields.parts // 2))

    def _gradients(self, fields: Fields) -> Iterator[Residue]:
        for start in range(0, fields.rows, ROWS_PER_MESSAGE):
            read = partial(self.key.ciphertexts, count=min(ROWS_PER_MESSAGE, fields.rows - start) * fields.parts)
            yield from receive(self.context, self.context.guest, "gradients", read)

    def _add_up(self, gradients: NDArray[np.object_], rows: Rows) -> _Histogram:
        step = 2 * -(-_ADDITIONS // max(1, 2 * len(rows)))  # columns are added up in pairs
        batches = [
            self.columns.bins[np.ix_(self.usable[at : at + step], rows)] for at in range(0, len(self.usable), step)
        ]
        adders = (partial(_add_by_bin, self.key, part.tolist(), self.columns.width) for part in gradients[rows].T)
        return [list(chain.from_iterable(self.context.map(adder, batches))) for adder in adders]

    def _offer(self, fields: Fields, rows: Rows, sums: _Histogram) -> Rows:
        """Send what goes left in each cut of a node, shuffled. Returns the cuts' positions in the order sent."""
        counts = histogram(self.columns, self.usable, rows, np.broadcast_to(1.0, (self.columns.bins.shape[1], 1)))
        allowed = distinct_cuts(counts[..., 0], self.criterion.limits.min_leaf_node)
        positions = np.flatnonzero(allowed & self.criterion.may_split(np.array([len(rows)])))
        positions = positions[permutation(self.secret + rows.tobytes(), len(positions))]
        parts = [self._left_sums(part, positions) for part in sums if len(positions)]
        left = list(chain.from_iterable(zip(*parts, strict=True)))
        each = fields.sums_per_ciphertext
        groups = [left[at : at + each] for at in range(0, len(left), each)]
        with_zeros = list(zip(groups, self.zeros.take(len(groups)), strict=True))
        batches = [with_zeros[at : at + _CIPHERTEXTS] for at in range(0, len(groups), _CIPHERTEXTS)]
        compressed = b"".join(self.context.map(partial(_compress, self.key, fields.bits * fields.width), batches))
        self.context.send(self.context.guest, "split_sums", {"count": len(positions), "sums": compressed})
        return positions

    def _left_sums(self, bins: list[Residue], positions: Rows) -> list[Residue]:
        width, add = self.columns.width, self.key.add
        running = [
            list(accumulate(bins[at : at + width - 1], lambda total, more: add((total, more))))
            for at in range(0, len(bins), width)
        ]
        cuts = zip(*(axis.tolist() for axis in np.unravel_index(positions, (len(running), width - 1, 2))), strict=True)
        return [
            add((running[column][last], bins[(column + 1) * width - 1])) if missing_left else running[column][last]
            for column, last, missing_left in cuts
        ]


def _add_by_bin(key: PublicKey, gradients: list[Residue], width: int, bins: NDArray[np.uint16]) -> list[Residue]:
    """With many rows, each is added once for two columns, to the cell of its two bins. The cells then give both."""
    pairs = len(bins) // 2 if len(gradients) > width * width else 0
    totals = []
    for first, second in bins[: 2 * pairs].reshape(pairs, 2, len(gradients)):
        cells = key.add_by_group(gradients, (first.astype(np.intp) * width + second).tolist(), width * width)
        totals += [key.add(cells[at * width : (at + 1) * width]) for at in range(width)]
        totals += [key.add(cells[at::width]) for at in range(width)]
    for column in bins[2 * pairs :]:
        totals += key.add_by_group(gradients, column.tolist(), width)
    return totals


def _compress(key: PublicKey, bits: int, batch: list[tuple[list[Residue], Residue]]) -> bytes:
    return to_bytes(key.add((key.concatenate(sums, bits), zero)) for sums, zero in batch)


def _read_level(rows: int, above: int, sent: Any) -> list[tuple[Rows, int]]:
    """Each node's rows and parent, or nothing when the tree is done."""
    if sent is None:
        return []
    nodes, parents = shaped(sent["nodes"], np.int32, (rows,)), [typed(parent, int) for parent in sent["parents"]]
    paired = parents[::2] == parents[1::2] and all(0 <= parent < above for parent in parents)
    if not (paired if above else parents == [0]):
        raise ValueError("its nodes are not the children of the level above")
    order = np.argsort(nodes, kind="stable")
    bounds = np.searchsorted(nodes[order], np.arange(len(parents) + 1))
    return [(order[bounds[place] : bounds[place + 1]], parent) for place, parent in enumerate(parents)]


def _read_chosen(offers: Sequence[Rows], sent: Any) -> list[tuple[int, int]]:
    chosen = [(typed(place, int), int(offers[place][typed(index, int)])) for place, index in sent]
    if len({place % len(offers) for place, _ in chosen}) < len(chosen):
        raise ValueError("it chooses two splits of one node")
    return chosen
