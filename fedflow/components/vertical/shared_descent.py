"""Gradient descent on a quadratic loss in which nobody sees a weight or a gradient. It is for one guest and one host.

The weights and the products G of all columns are additive shares, as in Chen et al. (KDD 2021). Every product of the
two sides' shares goes through `shared_products.py`. Shares are rescaled and shortened locally, as in Mohassel and
Zhang, "SecureML" (2017).

1. Once for each batch, the two compute shares of G, and each sends the other its share, encrypted.
2. In each step they compute shares of the gradient G w. Each updates its own share of w, which works because plain
   and Nesterov steps and the L2 penalty are linear.
3. After each epoch, the loss and, for weight_diff, the length of the move are opened to the guest.
4. At the end each member's weights are opened to it. The host's may stay shared instead.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.components.training.optimizer import learning_rate
from fedflow.components.training.parameters import LinearParameters
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.fixed_point import PUBLIC_BITS, VALUE_BITS, public_integers
from fedflow.components.vertical.host_products import TOTAL_WEIGHT_BITS, share_host_products, weight_column
from fedflow.components.vertical.peers import Team
from fedflow.components.vertical.progress import Progress
from fedflow.components.vertical.quadratic import QuadraticLoss
from fedflow.components.vertical.share import FRACTION_BITS, SHARE_BITS, Share, Split
from fedflow.components.vertical.shared_products import (
    OwnFactor,
    Shape,
    TheirFactor,
    Whole,
    as_bytes,
    read_shares,
    share_product,
    trade_shares,
)
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError

_SLOPE_BITS = 104  # shortening a share fails with the chance |value| / 2**(bits - FRACTION_BITS)
_LARGEST = 2.0**40  # of a weight or a loss
_MOMENTUM = 0.9
_NOTHING = np.zeros(0, object)


class SharedProducts:
    """Step 1. Vectors list the guest's columns, its targets among them, and then the host's."""

    def __init__(
        self, loss: QuadraticLoss, context: Context, team: Team, design: Design, batches: Sequence[Rows]
    ) -> None:
        self.context, self.team, self.design = context, team, design
        self.is_guest = context.member == context.guest
        self.floors = loss.floors(design, batches)
        self.size = design.width + team.partner.width
        self.guest_width = design.width if self.is_guest else team.partner.width
        shape = Shape(self.size, self.size, 2 * SHARE_BITS + self.size.bit_length())
        self._batches = []
        for rows in batches:
            own = self._products(rows, loss.curvature / len(rows) * 2.0 ** (FRACTION_BITS - 2 * VALUE_BITS))
            self._batches.append((own, OwnFactor(context, team, shape, own), TheirFactor(context, team, shape)))

    def slopes(self, batch: int, weights: Whole) -> Whole:
        """Step 2."""
        own, sent, received = self._batches[batch]
        sums = received.share(weights[:, None])[0] + sent.share(1)[0] + own @ weights
        return self._shortened(sums >> FRACTION_BITS, _SLOPE_BITS)

    def dot(self, first: Whole, second: Whole) -> float:
        """The inner product of two shared vectors, at the guest. The host gets 0."""
        crossed = np.concatenate([first, second] if self.is_guest else [second, first])
        share = share_product(self.context, self.team, crossed[:, None], 1, 2 * SHARE_BITS)[0] + first @ second
        give, keep = (_NOTHING, share) if self.is_guest else (share, _NOTHING)
        return float(sum(trade_shares(self.context, self.team, give=give, keep=keep)) / 4**FRACTION_BITS)

    def _products(self, rows: Rows, factor: float) -> Whole:
        context, team, design, split = self.context, self.team, self.design, self.guest_width
        matrix = design.with_targets()[rows]
        weights = None if design.sample_weights is None else design.sample_weights[rows]
        weighted = matrix if weights is None else matrix * weights[:, None]
        values = public_integers(weighted, design.names)
        products = np.zeros((self.size, self.size), object)
        crossed = share_product(context, team, values, team.partner.width, 2 * PUBLIC_BITS)
        products[split:, :split] = self._shortened(_times(crossed, factor), SHARE_BITS - 1)
        products[:split, split:] = products[split:, :split].T
        if weights is not None or team.partner.weighted:
            own = values.astype(object) if weights is None else weight_column(weights)
            bits = 2 * PUBLIC_BITS + TOTAL_WEIGHT_BITS
            joint = share_host_products(context, team, own, self.size - split, bits)
            products[split:, split:] = self._shortened(_times(joint, factor), SHARE_BITS - 1)
        if not team.partner.weighted:
            mine = slice(split) if self.is_guest else slice(split, None)
            products[mine, mine] = _whole(weighted.T @ matrix * factor * 4.0**VALUE_BITS)
        return products

    def _shortened(self, shares: Whole, bits: int) -> Whole:
        """Shares of the same small values, of at most so many bits."""
        short: Whole = shares % (1 << bits) if self.is_guest else -(-shares % (1 << bits))
        return short


class SharedWeights:
    """Steps 2 to 4, for one model."""

    def __init__(
        self,
        parameters: LinearParameters,
        products: SharedProducts,
        mix: Floats,
        first: Floats,
        *,
        split: Split | None,
        open_to_host: bool,
    ) -> None:
        """The host's weights start as `first` plus what `split` holds."""
        self._parameters, self._products, self._open_to_host = parameters, products, open_to_host
        design, partner = products.design, products.team.partner
        own = _whole(np.ldexp(design.extended(first, mix), FRACTION_BITS))
        theirs = np.zeros(partner.width, object)
        self._weights = np.concatenate([own, theirs] if products.is_guest else [theirs, own])
        self._host = np.arange(products.guest_width, products.size)
        if split:
            self._weights[self._host] += np.array(split.shares, object)
        features = len(design.features) if products.is_guest else partner.features
        self._guest = np.arange(features + parameters.init_param.fit_intercept)
        self._moving = np.concatenate([self._guest, self._host])
        self._penalised = np.concatenate([self._guest[:features], self._host])
        self._velocity = np.zeros(len(self._moving), object)

    def epoch(self, time: int) -> Progress:
        parameters, products, start = self._parameters, self._products, self._weights
        rate, visited, gradients = learning_rate(parameters, time), [], []
        for batch in range(len(products.floors)):
            weights = _bounded(self._weights)
            gradient = products.slopes(batch, weights)
            if parameters.penalty == "L2":
                gradient[self._penalised] += _times(weights[self._penalised], parameters.alpha)
            move = _times(gradient[self._moving], rate)
            if parameters.optimizer == "nesterov_momentum_sgd":
                self._velocity = _times(self._velocity, _MOMENTUM) + move
                move += _times(self._velocity, _MOMENTUM)
            self._weights = weights.copy()
            self._weights[self._moving] -= move
            visited.append(weights)
            gradients.append(_bounded(gradient))
        loss = products.dot(np.concatenate(visited), np.concatenate(gradients)) / 2 / len(visited)
        _check_size(np.array(loss))
        moved = _bounded(self._weights - start)
        squared_move = products.dot(moved, moved) if parameters.early_stop == "weight_diff" else 0
        return Progress(loss + float(np.mean(products.floors)), squared_move)

    def share(self) -> Share:
        """Step 4. Both members must call it together."""
        products, features = self._products, self._products.design.features
        guests, hosts = self._weights[self._guest], _bounded(self._weights)[self._host]
        opened = hosts if self._open_to_host else _NOTHING
        give, keep = (opened, guests) if products.is_guest else (guests, opened)
        own = trade_shares(products.context, products.team, give=give, keep=keep) / 2**FRACTION_BITS
        weights = _check_size(own.astype(np.float64))
        if self._open_to_host:
            return Share.from_weights(features, weights)
        if products.is_guest:
            return Share.from_weights(features, weights, Split([], hosts.tolist()))
        return Share({}, 0, Split(features, hosts.tolist()))

    def state(self) -> dict[str, Any]:
        return {"weights": as_bytes(self._weights), "velocity": as_bytes(self._velocity)}

    def restore(self, state: dict[str, Any]) -> None:
        self._weights = read_shares(len(self._weights), state["weights"])
        self._velocity = read_shares(len(self._velocity), state["velocity"])


def _whole(values: Floats) -> Whole:
    return np.asarray(np.frompyfunc(int, 1, 1)(np.rint(values)), object)


def _times(shares: Whole, factor: float) -> Whole:
    exact = Fraction(factor)
    scaled: Whole = (2 * shares * exact.numerator + exact.denominator) // (2 * exact.denominator)
    return scaled


def _bounded(shares: Whole) -> Whole:
    """Longer shares would outgrow the masks that hide their products."""
    if np.abs(shares).max() >> SHARE_BITS:
        raise TaskError("diverged", "training diverged: learning_rate or alpha is too large")
    return shares


def _check_size(values: Floats) -> Floats:
    if np.abs(values).max(initial=0) > _LARGEST:
        raise TaskError("diverged", f"training diverged: the loss or a weight outgrew {_LARGEST:.0e}")
    return values
