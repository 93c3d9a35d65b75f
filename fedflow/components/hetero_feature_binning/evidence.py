"""Weight of evidence (WOE) and information value (IV), from the rows of each class in each bin.

Counts are arrays with a row for each bin and a column for each class. The classes are in rising order, and with two
of them the second is the event. With more, each class is in turn the event, against all others.
"""

import numpy as np

from fedflow.components.binning.splits import Integers
from fedflow.components.training.matrix import Floats
from fedflow.spec.plan import Json


def count_classes(bins: Integers, size: int, classes: Integers, class_count: int) -> Integers:
    return np.bincount(bins * class_count + classes, minlength=size * class_count).reshape(size, class_count)


def woe_and_iv(counts: Integers, totals: Integers, adjustment: float) -> tuple[Floats, Floats]:
    """Of each bin, for two classes. An empty bin is no evidence."""
    others, events = counts[:, 0], counts[:, 1]
    added = adjustment * ((others == 0) | (events == 0))
    other_share, event_share = (others + added) / max(totals[0], 1), (events + added) / max(totals[1], 1)
    woe = np.where(others + events > 0, np.log(event_share / other_share), 0.0)
    return woe, (event_share - other_share) * woe


def evidence(counts: Integers, adjustment: float) -> Json:
    """A column's entry in the model. `ivs` is by event, and so is `woes`, which replaces `woe` beyond two classes."""
    events = [1] if counts.shape[1] == 2 else range(counts.shape[1])
    pairs = [np.column_stack([counts.sum(axis=1) - counts[:, event], counts[:, event]]) for event in events]
    found = [woe_and_iv(pair, pair.sum(axis=0), adjustment) for pair in pairs]
    woes, ivs = [woe.tolist() for woe, _ in found], [float(iv.sum()) for _, iv in found]
    woe = {"woe": woes[0]} if len(woes) == 1 else {"woes": woes}
    return {"counts": counts.tolist(), "iv": sum(ivs) / len(ivs), "ivs": ivs, **woe}
