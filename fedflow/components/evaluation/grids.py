"""Tables that cut a binary model's scores at every twentieth of the rows."""

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.spec.results import Grid

_QUANTILES = np.linspace(0, 1, 21)
_LEAST_SHARE = 1e-6  # stands in for an empty bin's, whose logarithm would be infinite


def quantile_pr(positive: NDArray[np.bool_], scores: Floats) -> Grid:
    """Precision and recall among the rows that score at or above each cut."""
    rows = []
    for cut in _cuts(scores):
        taken = positive[scores >= cut]
        rows.append([float(cut), float(taken.mean()), float(taken.sum() / max(positive.sum(), 1))])
    return Grid(name="quantile_pr", columns=["score from", "precision", "recall"], rows=rows)


def stability(train: Floats, validate: Floats) -> tuple[float, Grid]:
    """The population stability index between two sets of scores, in bins cut on the first."""
    cuts = _cuts(train)
    shares = [
        np.bincount(np.searchsorted(cuts[1:], scores, "right"), minlength=len(cuts)) / len(scores)
        for scores in (train, validate)
    ]
    expected, actual = np.maximum(shares, _LEAST_SHARE)
    parts = (actual - expected) * np.log(actual / expected)
    rows = np.column_stack([cuts, *shares, parts]).tolist()
    return float(parts.sum()), Grid(name="psi", columns=["score from", "train", "validate", "psi"], rows=rows)


def _cuts(scores: Floats) -> Floats:
    """Each bin's lowest score."""
    return np.unique(np.quantile(scores, _QUANTILES[:-1], method="nearest"))
