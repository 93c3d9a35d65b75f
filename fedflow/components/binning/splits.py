"""Split points of one column, and the bin of each value.

k rising, finite split points make k + 1 bins, each closed on the right: (-inf, a], (a, b], (b, inf). Missing values
are NaN, and go to a further bin, numbered k + 1. A constant or empty column has no split points.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

Integers = NDArray[np.int64]


def column_values(table: Table, name: str) -> Floats:
    """A numeric column, with NaN for a missing value."""
    if name not in table.rows.column_names[1:]:
        raise TaskError("bad_input", f"the table lacks the column {name!r}")
    column = table.rows[name]
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.null_count == len(column)):
        raise TaskError("bad_input", f"the column {name!r} holds text; encode it as numbers or leave it out")
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def quantile_ranks(count: int, bins: int) -> Integers:
    """How many of `count` sorted values lie at or below each split point, if none are equal."""
    return -(-np.arange(1, bins, dtype=np.int64) * count // bins)


def quantile_splits(values: Floats, bins: int) -> Floats:
    """At most `bins` bins of about equal size, none empty. Every split point is a value of the column."""
    present = np.sort(values[np.isfinite(values)])
    if not len(present) or present[0] == present[-1]:
        return np.empty(0)
    # A split at the maximum would separate nothing, so it moves to the value below.
    highest = present[np.searchsorted(present, present[-1]) - 1]
    return np.unique(present[quantile_ranks(len(present), min(bins, len(present))) - 1].clip(max=highest))


def bucket_splits(values: Floats, bins: int) -> Floats:
    """`bins` bins of equal width between the smallest and the largest value."""
    present = values[np.isfinite(values)]
    if not len(present) or present.min() == present.max():
        return np.empty(0)
    width = present.max() / bins - present.min() / bins  # the range itself could overflow
    with np.errstate(over="ignore"):
        splits: Floats = np.unique(present.min() + np.arange(1, bins) * width)
    return splits[: np.searchsorted(splits, present.max())]


def assign_bins(values: Floats, splits: Floats) -> Integers:
    bins = np.searchsorted(splits, values).astype(np.int64)
    bins[np.isnan(values)] = len(splits) + 1
    return bins


def bin_texts(splits: Floats) -> list[str]:
    """A name for each bin, the one for missing values last."""
    if not len(splits):
        return ["any value", "missing"]
    digits = next(d for d in (6, 10, 17) if len({f"{split:.{d}g}" for split in splits}) == len(splits))
    edges = [f"{split:.{digits}g}" for split in splits]
    return [f"<= {edges[0]}", *(f"({low}, {high}]" for low, high in pairwise(edges)), f"> {edges[-1]}", "missing"]
