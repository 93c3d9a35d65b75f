"""A member's columns as trees read them: as values with NaN for what is missing, and as bins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedflow.components.binning.splits import assign_bins, column_values
from fedflow.components.boosting.tree import Flags, Rows, Test
from fedflow.components.training.matrix import Floats
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError


def read_column(table: Table, name: str, *, use_missing: bool, zero_as_missing: bool) -> Floats:
    values = column_values(table, name)
    if not use_missing and np.isnan(values).any():
        advice = "set use_missing, or fill them in with DataTransform's missing_fill"
        raise TaskError("bad_input", f"the column {name!r} has missing values; {advice}")
    return np.where(values == 0, np.nan, values) if use_missing and zero_as_missing else values


@dataclass(frozen=True)
class Cut:
    """A way to divide rows: the bins up to `last_bin` of a column go left."""

    column: int
    last_bin: int
    missing_left: bool


@dataclass(frozen=True)
class BinnedColumns:
    names: Sequence[str]
    points: Sequence[Floats]  # each column's split points
    bins: NDArray[np.uint16]  # by column and row
    width: int  # the bins of every column. The last holds missing values; some before it may be unused

    @classmethod
    def of(cls, names: Sequence[str], values: Iterable[Floats], points: Sequence[Floats], rows: int) -> "BinnedColumns":
        width = max(map(len, points), default=0) + 2
        bins = np.empty((len(names), rows), np.uint16)
        for target, column, splits in zip(bins, values, points, strict=True):
            target[:] = np.where(np.isnan(column), width - 1, assign_bins(column, splits))
        return cls(names, points, bins, width)

    def goes_left(self, cut: Cut, rows: Rows) -> Flags:
        bins = self.bins[cut.column, rows]
        return np.where(bins == self.width - 1, cut.missing_left, bins <= cut.last_bin)

    def test(self, cut: Cut) -> Test:
        points = self.points[cut.column]
        threshold = float(points[cut.last_bin]) if cut.last_bin < len(points) else None
        return Test(self.names[cut.column], threshold, cut.missing_left)

    def sample(self, rate: float, random: np.random.Generator) -> Rows:
        """The positions of a share of the columns, and at least one."""
        count = len(self.names)
        return np.sort(random.permutation(count)[: max(1, int(rate * count))])
