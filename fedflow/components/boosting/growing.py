"""Grow a tree one level at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedflow.components.boosting.columns import BinnedColumns
from fedflow.components.boosting.splits import Criterion, cut_at, distinct_cuts, histogram, left_sums
from fedflow.components.boosting.tree import Flags, HostTest, Node, Rows, Test, Tree
from fedflow.components.training.matrix import Floats


class Branch(NamedTuple):
    """A node of the level that is being split. Below the root they come in pairs, left and then right."""

    rows: Rows  # this member's
    totals: Floats  # the sums over every member's
    parent: int  # its position in the level above


class Division(NamedTuple):
    test: Test | HostTest
    gain: float
    goes_left: Flags  # for each of the branch's rows
    left: Floats  # the totals of those that do


Splitter = Callable[[Sequence[Branch], int], list[Division | None]]  # given a level and its depth


def grow(
    splitter: Splitter, rows: int, totals: Floats, criterion: Criterion, depth: int, learning_rate: float
) -> tuple[Tree, Rows]:
    """The tree, and the leaf of each of this member's rows."""

    def leaf(sums: Floats) -> Node:
        return Node(round(sums[-1]), (learning_rate * criterion.weights(sums)).tolist())

    tree, leaves = [leaf(totals)], np.zeros(rows, np.intp)
    level = [Branch(np.arange(rows), totals, 0)]
    for reached in range(depth):
        if not any(criterion.may_split(branch.totals) for branch in level):
            break
        below = []
        nodes = tree[-len(level) :]
        for place, (node, branch, division) in enumerate(zip(nodes, level, splitter(level, reached), strict=True)):
            if division is None:
                continue
            node.test, node.gain, node.left = division.test, division.gain, len(tree)
            for side, sums in (division.goes_left, division.left), (~division.goes_left, branch.totals - division.left):
                below.append(Branch(branch.rows[side], sums, place))
                leaves[below[-1].rows] = len(tree)
                tree.append(leaf(sums))
        level = below
    return tree, leaves


def smaller_siblings(sizes: Sequence[float]) -> list[int]:
    """The positions in a level whose histograms are added up. The others' are the parent's less the sibling's."""
    return [0] if len(sizes) == 1 else [at + int(sizes[at + 1] < sizes[at]) for at in range(0, len(sizes), 2)]


@dataclass
class ColumnSplitter:
    """Splits one tree on columns that this member can read."""

    columns: BinnedColumns
    sums: Floats  # of each row
    criterion: Criterion
    usable: Rows  # the positions of the columns that this tree may use
    add_up: Callable[[Floats], Floats] = lambda histograms: histograms  # over members that hold other rows
    _above: Sequence[Floats] = ()

    def __call__(self, level: Sequence[Branch], depth: int) -> list[Division | None]:
        direct = smaller_siblings([round(branch.totals[-1]) for branch in level])
        own = np.array([histogram(self.columns, self.usable, level[at].rows, self.sums) for at in direct])
        known = dict(zip(direct, self.add_up(own), strict=True))
        if not self._above and len(level) > 1:  # others split the levels above
            others = [at ^ 1 for at in direct]
            own = np.array([histogram(self.columns, self.usable, level[at].rows, self.sums) for at in others])
            known |= zip(others, self.add_up(own), strict=True)
        self._above = [
            known[at] if at in known else self._above[branch.parent] - known[at ^ 1] for at, branch in enumerate(level)
        ]
        return [self._divide(branch, sums) for branch, sums in zip(level, self._above, strict=True)]

    def _divide(self, branch: Branch, sums: Floats) -> Division | None:
        if not self.criterion.may_split(branch.totals):
            return None
        allowed = np.flatnonzero(distinct_cuts(np.rint(sums[..., -1]), self.criterion.limits.min_leaf_node))
        left = left_sums(sums).reshape(-1, len(branch.totals))[allowed]
        if not (best := self.criterion.best(left, branch.totals)):
            return None
        position, gain = best
        cut = cut_at(allowed[position], self.usable, self.columns.width)
        return Division(self.columns.test(cut), gain, self.columns.goes_left(cut, branch.rows), left[position])
