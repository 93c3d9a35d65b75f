"""Joins neighbouring bins, by their counts of two classes. The bin for missing values is never joined.

IV, Gini impurity and chi-square are sums over bins, so dynamic programming finds the best grouping (Fisher, "On
grouping for maximum homogeneity", 1958). KS is not: bins are cut, one at a time, where the classes differ most.
Monotonic bins come from pooling adjacent violators first; joining them further keeps their order.

Edges are positions between the given bins, from 0 to their number, with both ends included.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fedflow.components.binning.splits import Integers
from fedflow.components.hetero_feature_binning import Merging
from fedflow.components.hetero_feature_binning.evidence import woe_and_iv
from fedflow.components.training.matrix import Floats


@dataclass(frozen=True)
class _Goal:
    metric: str
    bins: int
    fewest: int  # rows in a bin
    most: float
    mixture: bool
    totals: Integers
    adjustment: float

    def allows(self, counts: Integers) -> NDArray[np.bool_]:
        rows = counts[:, 0] + counts[:, 1]
        mixed = (counts[:, 0] > 0) & (counts[:, 1] > 0) | (not self.mixture)
        allowed: NDArray[np.bool_] = (rows >= self.fewest) & (rows <= self.most) & mixed
        return allowed

    def worth(self, counts: Integers) -> Floats:
        if self.metric == "iv":
            return woe_and_iv(counts, self.totals, self.adjustment)[1]
        # With two classes, the grouping of least Gini impurity is also that of the largest chi-square.
        purity: Floats = counts[:, 1] ** 2.0 / np.maximum(counts[:, 0] + counts[:, 1], 1) / self.totals.sum()
        return purity


def kept_splits(counts: Integers, merging: Merging, adjustment: float, fewest_rows: int = 1) -> list[int]:
    """The positions of the split points that remain. The last row of `counts` is the bin for missing values."""
    totals, rows, optimal = counts.sum(axis=0), int(counts.sum()), merging.optimal
    goal = _Goal("iv", len(counts), fewest_rows, math.inf, False, totals, adjustment)
    if optimal:
        fewest = max(fewest_rows, math.ceil(optimal.min_bin_pct * rows))
        most = optimal.max_bin_pct * rows
        goal = _Goal(optimal.metric_method, merging.bin_num, fewest, most, optimal.mixture, totals, adjustment)
    below = np.vstack([[0, 0], counts[:-1].cumsum(axis=0)])
    starts = [_pooled(below, sign) for sign in (1, -1)] if merging.monotonic else [list(range(len(below)))]
    choices = [[edges[at] for at in _grouped(below[edges], goal, optimal is not None)] for edges in starts]
    best = max(choices, key=lambda edges: woe_and_iv(np.diff(below[edges], axis=0), totals, adjustment)[1].sum())
    return [edge - 1 for edge in best[1:-1]]


def merged_counts(counts: Integers, kept: list[int]) -> Integers:
    return np.add.reduceat(counts, [0, *(at + 1 for at in kept), len(counts) - 1])


def _pooled(below: Integers, sign: int) -> list[int]:
    """Edges between which the event rate strictly rises, or with a negative sign falls."""
    sums, edges = below.tolist(), [0]
    for end in range(1, len(sums)):
        while len(edges) > 1:
            first, middle, last = sums[edges[-2]], sums[edges[-1]], sums[end]
            if (
                sign * ((middle[0] - first[0]) * (last[1] - middle[1]) - (middle[1] - first[1]) * (last[0] - middle[0]))
                > 0
            ):
                break
            edges.pop()
        edges.append(end)
    return edges


def _grouped(below: Integers, goal: _Goal, optimal: bool) -> list[int]:
    if not optimal and goal.allows(np.diff(below, axis=0)).all():
        return list(range(len(below)))
    if goal.metric == "ks":
        return _cut_by_ks(below, goal)
    # A common value can make the largest size impossible to keep, and too few rows any cut at all.
    return _best(below, goal) or _best(below, replace(goal, most=math.inf)) or [0, len(below) - 1]


def _best(below: Integers, goal: _Goal) -> list[int] | None:
    size = len(below) - 1
    bins = min(goal.bins, size)
    worth = np.full((bins + 1, size + 1), -np.inf)  # of the best way to make so many bins up to an edge
    worth[0, 0] = 0
    starts = np.zeros(worth.shape, np.int64)
    for end in range(1, size + 1):
        counts = below[end] - below[:end]
        options = worth[:-1, :end] + np.where(goal.allows(counts), goal.worth(counts), -np.inf)
        starts[1:, end], worth[1:, end] = options.argmax(axis=1), options.max(axis=1)
    if worth[:, size].max() == -np.inf:
        return None
    edges = [size]
    for count in range(int(np.argmax(worth[:, size] >= worth[:, size].max() - 1e-12)), 0, -1):
        edges.append(int(starts[count, edges[-1]]))
    return edges[::-1]


def _cut_by_ks(below: Integers, goal: _Goal) -> list[int]:
    """The largest bin that can be cut goes first."""
    edges, part = [0, len(below) - 1], replace(goal, most=math.inf)
    while len(edges) <= goal.bins:
        cuts = []
        for start, end in pairwise(edges):
            whole, left = below[end] - below[start], below[start + 1 : end] - below[start]
            shares = left / np.maximum(whole, 1)
            gaps = np.where(part.allows(left) & part.allows(whole - left), abs(shares[:, 0] - shares[:, 1]), -1)
            if gaps.max(initial=-1) >= 0 and ((whole.all() and gaps.max() > 0) or whole.sum() > goal.most):
                cuts.append((int(whole.sum()), start + 1 + int(gaps.argmax())))
        if not cuts:
            break
        edges = sorted([*edges, max(cuts)[1]])
    return edges
