"""Which columns pass, given their values. NaN stands for a column without a value, which is the worst."""

import math

import numpy as np
from numpy.typing import NDArray

from fedflow.components.hetero_feature_selection.rules import Rule
from fedflow.components.training.matrix import Floats

Flags = NDArray[np.bool_]


def passing(rule: Rule, values: Floats, thresholds: Floats) -> Flags:
    if rule.filter_type == "threshold":
        return values >= thresholds if rule.take_high else values <= thresholds
    count = int(rule.threshold) if rule.filter_type == "top_k" else math.ceil(rule.threshold * len(values))
    kept = np.zeros(len(values), bool)
    kept[best_first(values, rule.take_high)[:count]] = True
    return kept


def uncorrelated(ivs: Floats, correlations: Floats, limit: float) -> tuple[Flags, Floats]:
    """Going down by IV, a column stays unless it is too close to one that has stayed. Also gives how close it is."""
    kept, closest = np.zeros(len(ivs), bool), np.zeros(len(ivs))
    for column in best_first(ivs, take_high=True):
        closest[column] = np.abs(correlations[column, kept]).max(initial=0)
        kept[column] = closest[column] <= limit
    return kept, closest


def best_first(values: Floats, take_high: bool) -> NDArray[np.intp]:
    """Of equal values, the later counts as the higher."""
    order = np.argsort(np.where(np.isnan(values), -np.inf if take_high else np.inf, values), kind="stable")
    return order[::-1] if take_high else order
