"""With sample weights S, the products X' S X of the host's own columns involve the guest too.

The two hold them as shares, computed once for each batch by `shared_products.py`. In each step they turn these into
shares of X' S X w. The guest adds its share to its part of the host's gradient, so the host sees only the total.
"""

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.fixed_point import HIDING_BITS, VALUE_BITS, WEIGHT_BITS, Integers
from fedflow.components.vertical.peers import Team
from fedflow.components.vertical.shared_products import OwnFactor, Shape, TheirFactor, Whole, share_product
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError

TOTAL_WEIGHT_BITS = 28  # of the sum of a batch's sample weights
_BITS = 2 * VALUE_BITS + TOTAL_WEIGHT_BITS


def share_host_products(context: Context, team: Team, own: Whole, width: int, bits: int) -> Whole:
    """A share of X' S X. `own` is the guest's weights as one column, with VALUE_BITS of fraction, or the host's X."""
    first, second = np.triu_indices(width)
    if context.member == context.guest:
        upper = share_product(context, team, own, len(first), bits)
    else:
        pairs = (own[:, first] * own[:, second] + (1 << VALUE_BITS - 1)) >> VALUE_BITS
        upper = share_product(context, team, pairs, 1, bits)
    products = np.zeros((width, width), object)
    products[first, second] = products[second, first] = upper[:, 0]
    return products


def weight_column(sample_weights: Floats) -> Integers:
    if np.abs(sample_weights).sum() >= 2**TOTAL_WEIGHT_BITS:
        raise TaskError("bad_input", "the sample weights nearly cancel each other; use weights that are not negative")
    return np.rint(np.ldexp(sample_weights, VALUE_BITS)).astype(np.int64)[:, None]


def _shape(width: int) -> Shape:
    share_bits = _BITS + HIDING_BITS + 32  # a share adds up masks, each sized for a chunk of rows
    return Shape(width, width, share_bits + WEIGHT_BITS + width.bit_length())


class AtGuest:
    """One batch's products."""

    def __init__(self, context: Context, team: Team, sample_weights: Floats) -> None:
        width = team.partner.width
        own = share_host_products(context, team, weight_column(sample_weights), width, _BITS)
        self._factor = OwnFactor(context, team, _shape(width), own)

    def share(self, _: Integers) -> Whole:
        share: Whole = self._factor.share(1)[0]
        return share


class AtHost:
    def __init__(self, context: Context, team: Team, values: Integers) -> None:
        self._own = share_host_products(context, team, values, values.shape[1], _BITS)
        self._factor = TheirFactor(context, team, _shape(values.shape[1]))

    def share(self, weights: Integers) -> Whole:
        share: Whole = self._factor.share(weights[:, None])[0] + self._own @ weights.astype(object)
        return share
