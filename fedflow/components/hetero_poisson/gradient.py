"""The gradient of the Poisson loss, for one guest and one host.

A row's mean is g h, where g is the exponential of the guest's part of the score, exposure included, and h that of the
host's. A member's gradient is X' (g h - y). It is not linear in the weights, so every step goes over the rows. The
products are those of `vertical/shared_products.py`.

1. Once for each batch, the two compute shares of the host's X' y.
2. In each step they compute shares of [h X, h, z]' [g X, g, y], where z is the host's part of the score.
3. Each member's gradient is opened to it, and y' z, which the loss needs, to the guest.

So the host learns one sum over the batch for each of its columns. The guest learns the same, and also the sums of the
means and of y z. No value of a single row is opened.
"""

from collections.abc import Sequence

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.fixed_point import PUBLIC_BITS, VALUE_BITS, exponents_of, public_integers
from fedflow.components.vertical.peers import Team
from fedflow.components.vertical.shared_products import Whole, share_product, trade_shares
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError

_LARGEST_SCORE = 16  # its exponential must be a value that `public_integers` takes


class PoissonGradient:
    def __init__(self, offsets: Floats, context: Context, team: Team, design: Design, batches: Sequence[Rows]) -> None:
        """`offsets` are added to this member's part of the scores."""
        self._context, self._team, self._design, self._batches = context, team, design, batches
        self._offsets = offsets
        self._is_guest = context.member == context.guest
        features = design.matrix[:, : len(design.features)]
        self._exponents = exponents_of(features)
        self._scaled = np.ldexp(features, -self._exponents)
        self._sample_weights = np.ones(len(features)) if design.sample_weights is None else design.sample_weights
        self._labels = design.targets * self._sample_weights[:, None]
        own, names = (self._labels, ["the label"]) if self._is_guest else (self._scaled, design.features)
        their_width = team.partner.features if self._is_guest else 1
        self._label_sums = [self._share(own[rows], names, their_width)[:, 0] for rows in batches]

    def at(self, weights: Floats, mix: Floats, batch: int) -> tuple[Floats, float]:
        rows, design = self._batches[batch], self._design
        scores = self._scores(weights, rows)
        means = np.exp(scores) * self._sample_weights[rows]
        last = self._labels[rows] @ mix if self._is_guest else scores
        own = np.column_stack([self._scaled[rows] * means[:, None], means, last])
        shares = self._share(own, [*design.features, "the mean", "the label"], self._team.partner.features + 2)
        guests, hosts = np.append(shares[-2, :-1], shares[-1, -1]), shares[:-2, -2] - self._label_sums[batch]
        give, keep = (hosts, guests) if self._is_guest else (guests, hosts)
        sums = (trade_shares(self._context, self._team, give=give, keep=keep) / 4**VALUE_BITS).astype(np.float64)
        if not self._is_guest:
            return np.ldexp(sums, self._exponents) / len(rows), 0
        expected = np.append(np.ldexp(sums[:-2], self._exponents), sums[-2])[: design.size]
        loss = sums[-2] - sums[-1] - last @ scores
        return (expected - last @ design.matrix[rows]) / len(rows), float(loss) / len(rows)

    def check(self, weights: Floats) -> None:
        for rows in self._batches:
            self._scores(weights, rows)

    def _scores(self, weights: Floats, rows: Rows) -> Floats:
        scores: Floats = self._design.matrix[rows] @ weights + self._offsets[rows]
        if scores.max() > _LARGEST_SCORE:
            detail = f"this member's part of the logarithm of a row's mean outgrew {_LARGEST_SCORE}"
            raise TaskError("diverged", f"training diverged: {detail}; scale the columns and the exposure")
        return scores

    def _share(self, own: Floats, names: Sequence[str], their_width: int) -> Whole:
        return share_product(self._context, self._team, public_integers(own, names), their_width, 2 * PUBLIC_BITS)
