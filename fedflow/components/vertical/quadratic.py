"""The gradient of a quadratic loss.

The guest's target is one more of its columns, with the fixed weight -1. The members' weighted columns then add up to
the residual r, and each member's weights times its own sums X' r add up to r' r. So the loss needs no protocol of its
own. The classes of one-vs-rest are a column each, and share one set of cross products.
`cross_products.py` says what a step reveals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.cross_products import CrossProducts
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.fixed_point import Columns
from fedflow.components.vertical.peers import Team
from fedflow.runtime.context import Context


@dataclass(frozen=True)
class QuadraticLoss:
    """A row's loss is `floor + curvature * (score - target) ** 2 / 2`."""

    curvature: float
    floor: float = 0

    def floors(self, design: Design, batches: Sequence[Rows]) -> list[float]:
        """This member's part of the floor of each batch's loss."""
        weights = design.sample_weights
        means = [1.0 if weights is None else float(weights[rows].mean()) for rows in batches]
        return [self.floor * mean * bool(design.targets.size) for mean in means]


class QuadraticGradient:
    def __init__(
        self, loss: QuadraticLoss, context: Context, team: Team, design: Design, batches: Sequence[Rows]
    ) -> None:
        self._curvature, self._design, self._batches = loss.curvature, design, batches
        self._floors = loss.floors(design, batches)
        self._columns = Columns(design.with_targets(), design.names, design.sample_weights)
        context.log.info("computing cross products of %d rows in %d batches", self._columns.rows, len(batches))
        self._products = CrossProducts(context, team, self._columns, batches)

    def at(self, weights: Floats, mix: Floats, batch: int) -> tuple[Floats, float]:
        extended = self._design.extended(weights, mix)
        slopes = self._curvature * self._products.residual_sums(batch, extended) / len(self._batches[batch])
        return slopes[: len(weights)], self._floors[batch] + float(extended @ slopes) / 2

    def check(self, weights: Floats) -> None:
        self._columns.weights(self._design.extended(weights, np.zeros(self._design.targets.shape[1])))
