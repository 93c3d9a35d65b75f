"""Score rows without revealing their paths (Chen et al., "Fed-EINI", IEEE Big Data 2021).

1. The guest tells each host which leaves lie to the left and to the right of each of that host's splits.
2. For each row it encrypts every leaf's value, or 0 if its own tests keep the row from that leaf.
3. Each host in turn drops the leaves that its own tests rule out, and refreshes the ciphertexts. One leaf of each tree
   is then left with a value. The last host adds them up, and multiplies by its random mask if it was asked to.
4. The guest decrypts the sum.

The guest learns only each row's score, and a host only where its splits lie in the trees. But the guest knows the
leaves' values, so with few trees it can work a path out from the score: `EINI_complexity_check` refuses such models.
"""

import math
import secrets
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fedflow.components.boosting.tree import Flags, HostTest, Test, Tree
from fedflow.components.hetero_secureboost.parameters import SecureBoostParameters
from fedflow.components.hetero_secureboost.routing import Values
from fedflow.components.receiving import receive, typed
from fedflow.components.training.matrix import Floats
from fedflow.crypto.okamoto_uchiyama import NOTHING, PLAINTEXT_BITS, PrivateKey, PublicKey, to_bytes
from fedflow.crypto.packing import Packing
from fedflow.crypto.powers import Residue
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError

_SCORE_BITS, _MASK_BITS = 44, 16
_PACKING = Packing(_SCORE_BITS + _MASK_BITS + 3, PLAINTEXT_BITS)
_PER_MESSAGE, _PER_BATCH = 16_384, 512  # ciphertexts
_LEAST_COMPLEXITY = 10**9


class _Span(NamedTuple):
    """Leaves are numbered from left to right through all trees. Those from `middle` on lie right of a split."""

    start: int
    middle: int
    stop: int


def gather_scores(context: Context, trees: Sequence[tuple[Tree, Floats]], values: Values, rows: int) -> Floats:
    """The guest's side. With each tree comes what each of its nodes adds to all of the model's scores."""
    leaves: list[Floats] = []
    splits: list[tuple[int, Test | HostTest, _Span]] = []

    def visit(index: int, position: int) -> None:
        node, start = trees[index][0][position], len(leaves)
        if node.test is None:
            leaves.append(trees[index][1][position])
            return
        visit(index, node.left)
        middle = len(leaves)
        visit(index, node.left + 1)
        splits.append((index, node.test, _Span(start, middle, len(leaves))))

    for index in range(len(trees)):
        visit(index, 0)
    key, outputs = PrivateKey(), len(leaves[0])
    unit = (sum(np.abs(added).max() for _, added in trees) or 1) / 2**_SCORE_BITS
    plaintexts = [_PACKING.pack(leaf) for leaf in np.rint(np.array(leaves) / unit).astype(np.int64).tolist()]
    parts = _PACKING.plaintexts(outputs)
    for host in context.hosts:
        theirs = [(i, t.number, *span) for i, t, span in splits if isinstance(t, HostTest) and t.party == host.party]
        shape = {"key": key.public.to_bytes(), "leaves": len(leaves), "parts": parts, "splits": theirs}
        context.send(host, "tree_shapes", shape)

    def read(count: int, sent: Any) -> list[list[int]]:
        plain = [key.decrypt(each) for each in key.public.ciphertexts(sent, count * parts)]
        return [_PACKING.unpack(plain[at : at + parts], outputs) for at in range(0, len(plain), parts)]

    own = [(test, span) for _, test, span in splits if isinstance(test, Test)]
    scores = np.empty((rows, outputs))
    for stretch in _stretches(rows, len(leaves) * parts, _PER_MESSAGE):
        reached = _reachable(own, len(leaves), values, stretch)
        batches = [reached[some] for some in _stretches(len(reached), len(leaves) * parts, _PER_BATCH)]
        encrypted = b"".join(context.map(partial(_encrypt, key, plaintexts), batches))
        context.send(context.hosts[0], "leaf_values", encrypted)
        scores[stretch] = receive(context, context.hosts[-1], "leaf_sums", partial(read, len(reached)))
    return np.asarray(scores * unit / 2**_MASK_BITS)


def send_scores(
    context: Context, parameters: SecureBoostParameters, tests: Sequence[Test], values: Values, rows: int
) -> None:
    """A host's side."""
    key, leaves, parts, splits = receive(context, context.guest, "tree_shapes", partial(_read_shapes, tests))
    if parameters.EINI_complexity_check:
        _check_complexity(splits)
    place = context.hosts.index(context.member)
    sender = context.hosts[place - 1] if place else context.guest
    factor = 2**_MASK_BITS + (secrets.randbits(_MASK_BITS) if parameters.EINI_random_mask else 0)
    key.prepare()
    for stretch in _stretches(rows, leaves * parts, _PER_MESSAGE):
        kept = np.repeat(_reachable([split[1:] for split in splits], leaves, values, stretch), parts).tolist()
        given = receive(context, sender, "leaf_values", partial(key.ciphertexts, count=len(kept)))
        left = [ciphertext if keep else NOTHING for ciphertext, keep in zip(given, kept, strict=True)]
        if last := context.member == context.hosts[-1]:
            by_row = (left[at : at + leaves * parts] for at in range(0, len(left), leaves * parts))
            left = [key.multiply(key.add(row[part::parts]), factor) for row in by_row for part in range(parts)]
        fresh = b"".join(context.map(partial(_refresh, key), [left[s] for s in _stretches(len(left), 1, _PER_BATCH)]))
        context.send(context.guest if last else context.hosts[place + 1], "leaf_sums" if last else "leaf_values", fresh)


def _stretches(rows: int, row_size: int, most: int) -> list[slice]:
    step = max(1, most // row_size)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def _reachable(splits: Iterable[tuple[Test, _Span]], leaves: int, values: Values, rows: slice) -> Flags:
    reached = np.ones((rows.stop - rows.start, leaves), bool)
    for test, span in splits:
        passed = test.passes(values(test.column)[rows])
        reached[~passed, span.start : span.middle] = False
        reached[passed, span.middle : span.stop] = False
    return reached


def _encrypt(key: PrivateKey, plaintexts: list[list[int]], reached: Flags) -> bytes:
    leaves = (leaf for row in reached.tolist() for leaf in zip(row, plaintexts, strict=True))
    return to_bytes(key.encrypt(part if is_reached else 0) for is_reached, parts in leaves for part in parts)


def _refresh(key: PublicKey, ciphertexts: list[Residue]) -> bytes:
    return to_bytes(map(key.refresh, ciphertexts))


def _read_shapes(tests: Sequence[Test], sent: Any) -> tuple[PublicKey, int, int, list[tuple[int, Test, _Span]]]:
    leaves, parts = typed(sent["leaves"], int), typed(sent["parts"], int)
    splits = [
        (typed(tree, int), tests[number], _Span(*(typed(edge, int) for edge in span)))
        for tree, number, *span in sent["splits"]
    ]
    if min(leaves, parts) < 1 or not all(0 <= s.start < s.middle < s.stop <= leaves for _, _, s in splits):
        raise ValueError("its leaves are out of range")
    return PublicKey.from_bytes(sent["key"]), leaves, parts, splits


def _check_complexity(splits: Iterable[tuple[int, Test, _Span]]) -> None:
    """FATE's measure: the product, over the trees, of the leaves that lie below this host's splits."""
    below: dict[int, set[int]] = {}
    for tree, _, span in splits:
        below.setdefault(tree, set()).update(range(span.start, span.stop))
    if (complexity := math.prod(map(len, below.values()))) < _LEAST_COMPLEXITY:
        detail = (
            f"the model is too simple to hide its paths: {complexity} combinations of leaves, of {_LEAST_COMPLEXITY}"
        )
        raise TaskError("bad_parameters", f"{detail} that EINI_complexity_check asks for; train more trees")
