"""Gradient-based one-side sampling (Ke et al., "LightGBM", NeurIPS 2017)."""

import hashlib

import numpy as np

from fedflow.components.training.matrix import Floats


def goss_factors(gradients: Floats, top_rate: float, other_rate: float, seed: int) -> Floats:
    """What each row's weight is multiplied by: 1 for the largest gradients, more for those drawn, 0 for the rest."""
    # The hosts know the seed. Without the gradients in it, they could tell the drawn rows from the largest.
    random = np.random.default_rng([seed, *hashlib.sha256(gradients.tobytes()).digest()])
    shuffled = random.permutation(len(gradients))
    order = shuffled[np.argsort(-np.abs(gradients[shuffled]).sum(axis=1), kind="stable")]
    top, rest = np.split(order, [max(1, int(top_rate * len(order)))])
    drawn = random.permutation(rest)[: max(1, int(other_rate * len(order)))]
    factors = np.zeros(len(order))
    factors[top], factors[drawn] = 1, len(rest) / max(1, len(drawn))
    return factors
