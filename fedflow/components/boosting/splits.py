"""Gradient histograms, and the gain of a split (Chen and Guestrin, "XGBoost", KDD 2016).

"Sums" are along an array's last axis: the gradient of each output, the hessian of each, and the count of rows.
"""

from dataclasses import dataclass

import numpy as np

from fedflow.components.boosting.columns import BinnedColumns, Cut
from fedflow.components.boosting.parameters import TreeParam
from fedflow.components.boosting.tree import Flags, Rows
from fedflow.components.training.matrix import Floats


def row_sums(gradients: Floats, hessians: Floats, weights: Floats) -> Floats:
    """What each row adds to a node."""
    return np.column_stack([gradients * weights[:, None], hessians * weights[:, None], np.ones(len(weights))])


def histogram(columns: BinnedColumns, usable: Rows, rows: Rows, sums: Floats) -> Floats:
    """The sums of those rows, by usable column and bin."""
    channels = np.ascontiguousarray(sums[rows].T)
    totals = np.empty((len(usable), columns.width, len(channels)))
    for place, column in enumerate(usable):
        bins = columns.bins[column, rows].astype(np.intp)
        for channel, values in enumerate(channels):
            totals[place, :, channel] = np.bincount(bins, values, columns.width)
    return totals


def left_sums(histograms: Floats) -> Floats:
    """What goes left in each cut: by column, last bin, and whether missing values go left."""
    running = np.cumsum(histograms[:, :-1], axis=1)
    return np.stack([running, running + histograms[:, -1:]], axis=2)


def cut_at(position: int, usable: Rows, width: int) -> Cut:
    """The cut at that position of `left_sums`, flattened."""
    place, last_bin, missing_left = np.unravel_index(position, (len(usable), width - 1, 2))
    return Cut(int(usable[place]), int(last_bin), bool(missing_left))


def distinct_cuts(counts: Floats, min_leaf_rows: int) -> Flags:
    """Given rows by column and bin: the cuts that leave enough rows on each side, without repeats in a column."""
    left = left_sums(counts)
    new = np.repeat(counts[:, :-1, None] > 0, 2, axis=2)
    new[:, :, 1] &= counts[:, -1:] > 0
    return np.asarray(new & (left >= min_leaf_rows) & (counts.sum(axis=1)[:, None, None] - left >= min_leaf_rows))


@dataclass(frozen=True)
class Criterion:
    limits: TreeParam

    def may_split(self, totals: Floats) -> bool:
        return bool(totals[-1] >= max(self.limits.min_sample_split, 2 * self.limits.min_leaf_node))

    def weights(self, totals: Floats) -> Floats:
        """The step for each output that minimises the second-order loss."""
        gradients, hessians = self._penalised(totals)
        return -gradients / hessians

    def best(self, left: Floats, totals: Floats) -> tuple[int, float] | None:
        """Of the candidates, one to a row of `left`, the first with the highest gain. Counts are not looked at."""
        if not len(left):
            return None
        right, outputs = totals - left, len(totals) // 2
        gains = self._quality(left) + self._quality(right) - self._quality(totals)
        if least := self.limits.min_child_weight:
            lighter = np.minimum(left[:, outputs:-1].sum(axis=1), right[:, outputs:-1].sum(axis=1))
            gains[lighter < least] = -np.inf
        # The same rows summed in another order must tie.
        position = int(np.argmax(gains >= gains.max() - 1e-10 * abs(gains.max())))
        gain = float(gains[position])
        return (position, gain) if gain > 0 and gain >= self.limits.min_impurity_split else None

    def _quality(self, sums: Floats) -> Floats:
        gradients, hessians = self._penalised(sums)
        return np.asarray((gradients**2 / hessians).sum(axis=-1))

    def _penalised(self, sums: Floats) -> tuple[Floats, Floats]:
        (l2, l1), outputs = self.limits.criterion_params, sums.shape[-1] // 2
        gradients = sums[..., :outputs]
        return gradients - np.clip(gradients, -l1, l1), np.maximum(sums[..., outputs:-1] + l2, 1e-16)
