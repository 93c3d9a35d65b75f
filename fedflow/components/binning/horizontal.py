"""Quantiles of columns whose rows are spread over several parties.

This is the search for a ranked element of Aggarwal, Mishra and Pinkas, "Secure computation of the kth-ranked element"
(Eurocrypt 2004), with secure sums in place of its secure comparisons.

1. The members add up how many values each column has.
2. For every split point they halve a range, which starts as all floating-point numbers: each counts its values up to
   the middle, and the counts are added. One secure sum serves all split points of all columns.
3. A search ends when the pooled count is near enough to the wanted rank, after at most 64 rounds.

No value, minimum or maximum is sent. Every member learns the pooled counts at the points tried. A split point is one
of those points, so it is some row's value only by chance, or if several rows share the value at that rank.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fedflow.components.binning.splits import Integers, quantile_ranks
from fedflow.components.training.matrix import Floats
from fedflow.components.training.secure_sum import SecureSum

_SIGN = np.uint64(1 << 63)


def pooled_quantile_splits(sums: SecureSum, columns: Sequence[Floats], bins: int, error: float = 0.0) -> list[Floats]:
    """Each column's split points, the same on all members. A rank may be off by `error` times the number of values."""
    if not len(columns):
        return []
    present = [np.sort(values[np.isfinite(values)]) for values in columns]
    totals = _add(sums, [len(values) for values in present])
    searches = [_Search(int(total), bins, error) for total in totals]
    while any(search.open.any() for search in searches):
        own = [np.searchsorted(values, s.probes(), "right") for values, s in zip(present, searches, strict=True)]
        pooled = np.split(_add(sums, np.concatenate(own)), np.cumsum([len(counts) for counts in own])[:-1])
        for search, counts in zip(searches, pooled, strict=True):
            search.narrow(counts)
    return [search.splits() for search in searches]


class _Search:
    """The searches of one column. Each keeps a range whose lower end has too few values and whose upper has enough."""

    def __init__(self, total: int, bins: int, error: float) -> None:
        self._total, self._slack = total, int(error * total)
        self._ranks = quantile_ranks(total, min(bins, total))
        self._low = np.zeros(len(self._ranks), np.uint64)
        self._width = 1 << 64
        self._high_counts = np.full(len(self._ranks), total)
        self._first_at: dict[int, float] = {}  # by pooled count, the first and so the roundest point that had it
        self.open = np.ones(len(self._ranks), bool)

    def probes(self) -> Floats:
        return _numbers(self._middles())

    def narrow(self, counts: Integers) -> None:
        at = np.flatnonzero(self.open)
        if not len(at):
            return
        for count, point in zip(counts.tolist(), self.probes().tolist(), strict=True):
            self._first_at.setdefault(count, point)
        near = (abs(counts - self._ranks[at]) <= self._slack) & (counts > 0)
        enough = near | (counts > self._ranks[at])
        self._low[at[~enough]] = self._middles()[~enough]
        self._high_counts[at[enough]] = counts[enough]
        self._width //= 2
        self.open[at] = ~near & (self._width > 1)

    def splits(self) -> Floats:
        # As in quantile_splits, a split with all values below it moves down to where it separates some.
        highest = max((count for count in self._first_at if count < self._total), default=0)
        counts = np.unique(self._high_counts.clip(max=highest))
        return np.array([self._first_at[count] for count in counts.tolist() if count], np.float64)

    def _middles(self) -> NDArray[np.uint64]:
        return self._low[self.open] + np.uint64(self._width // 2)


def _numbers(places: NDArray[np.uint64]) -> Floats:
    """The floating-point number at each place in their order, with zero in the middle."""
    negative = places < _SIGN
    largest = np.array(np.finfo(np.float64).max).view(np.uint64)
    sizes = np.minimum(np.where(negative, _SIGN - places, places - _SIGN), largest).view(np.float64)
    return np.where(negative, -sizes, sizes)


def _add(sums: SecureSum, counts: Sequence[int] | NDArray[np.intp]) -> Integers:
    return np.rint(sums.add(np.asarray(counts, np.float64)).values).astype(np.int64)
