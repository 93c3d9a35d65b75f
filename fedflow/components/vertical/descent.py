"""Gradient descent on a quadratic loss, run by the guest and the hosts together.

The guest's target is one more of its columns, with the fixed weight -1. The members' weighted columns then add up to
the residual r, and each member's weights times its own sums X' r add up to r' r. So the loss needs no protocol of its
own. `cross_products.py` says what a step reveals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.components.training.optimizer import Optimizer, initial_weights, loss_converged
from fedflow.components.training.parameters import LinearParameters
from fedflow.components.training.resume import resume
from fedflow.components.training.warm_start import warm_weights
from fedflow.components.vertical.batches import Rows, draw_batches
from fedflow.components.vertical.cross_products import CrossProducts
from fedflow.components.vertical.fixed_point import Columns
from fedflow.components.vertical.peers import introduce
from fedflow.components.vertical.progress import Progress, Reporter, Verdict, announce, total_progress
from fedflow.components.vertical.share import Share
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json


@dataclass(frozen=True)
class QuadraticLoss:
    """A row's loss is `floor + curvature * (score - target) ** 2 / 2`."""

    curvature: float
    floor: float


@dataclass(frozen=True)
class Fit:
    share: Share
    epochs: int
    converged: bool = False


def fit(
    context: Context,
    parameters: LinearParameters,
    loss: QuadraticLoss,
    table: Table,
    target: Floats | None,
    *,
    start: Fit | None,
    as_model: Callable[[Fit], Json],
) -> Fit:
    """Train on rows that are known to be aligned. Only the guest has a target.

    A warm start goes on from the weights and the epoch count of `start`, with a fresh optimizer, until `max_iter`.
    """
    if table.weight is not None:
        raise TaskError("bad_input", f"sample weights are not supported; remove the weight column {table.weight!r}")
    try:
        with np.errstate(over="raise", invalid="raise"):
            return _Descent(context, parameters, loss, table, target, start).run(as_model)
    except FloatingPointError as error:
        raise TaskError("diverged", "training diverged: a value grew too large for a floating-point number") from error


class _Descent:
    def __init__(
        self,
        context: Context,
        parameters: LinearParameters,
        loss: QuadraticLoss,
        table: Table,
        target: Floats | None,
        start: Fit | None,
    ) -> None:
        self._context = context
        self._parameters = parameters
        self._loss = loss
        self._features = table.features
        self._is_guest = target is not None
        self._intercept = self._is_guest and parameters.init_param.fit_intercept
        size = len(self._features) + self._intercept
        if not size:
            raise TaskError("bad_input", f"{context.member} has no feature columns to train on")
        matrix = feature_matrix(table, self._features, intercept=self._intercept)
        names = self._features + ["the intercept"] * self._intercept + ["the label"] * self._is_guest
        self._columns = Columns(matrix if target is None else np.column_stack([matrix, target]), names)
        stream = (context.guest, *context.hosts).index(context.member)
        self._weights = initial_weights(parameters.init_param, size, context.seed, stream=stream)
        if start:
            share = start.share
            self._weights = warm_weights(share.weights, share.intercept, self._features, fit_intercept=self._intercept)
        self._optimizer = Optimizer(parameters, size, intercept=self._intercept)
        self._epochs = self._first_epoch = start.epochs if start else 0
        self._losses: list[float] = []  # the guest's only

    def run(self, as_model: Callable[[Fit], Json]) -> Fit:
        context, parameters = self._context, self._parameters
        if self._epochs >= parameters.max_iter:
            context.log.warning("the model already has %d epochs, so max_iter leaves none to train", self._epochs)
            return self._fit(converged=False)
        self._columns.weights(self._with_target())  # columns too large to start with should not wait for the setup
        team = introduce(context, len(self._features), self._columns.width)
        widest = max(len(self._features), *(peer.features for peer in team.peers))
        batches = draw_batches(self._columns.rows, parameters.batch_size, widest, context.seed)
        self._resume()
        context.log.info("computing cross products of %d rows in %d batches", self._columns.rows, len(batches))
        products = CrossProducts(context, team, self._columns, batches)
        end_epoch = self._judge if self._is_guest else Reporter(context, team).report
        converged = False
        while not converged and self._epochs < parameters.max_iter:
            converged, checkpoint = end_epoch(self._epoch(products, batches))
            self._epochs += 1
            if parameters.callback_param.keeps(self._epochs - 1):  # FATE's vertical models count from 0 here
                context.keep_model(self._epochs - 1, as_model(self._fit(converged=converged)))
            if checkpoint:
                self._save()
        return self._fit(converged=converged)

    def _fit(self, *, converged: bool) -> Fit:
        return Fit(Share.from_weights(self._features, self._weights), self._epochs, converged)

    def _epoch(self, products: CrossProducts, batches: Sequence[Rows]) -> Progress:
        start, losses = self._weights, []
        for index, rows in enumerate(batches):
            weights = self._with_target()
            slopes = self._loss.curvature * products.residual_sums(index, weights) / len(rows)
            losses.append(weights @ slopes / 2 + self._optimizer.penalty(self._weights))
            self._weights = self._optimizer.step(self._weights, slopes[: len(self._weights)], self._epochs)
        self._columns.weights(self._with_target())  # the last step must stay in range too
        moved = np.sum((self._weights - start) ** 2) if self._parameters.early_stop == "weight_diff" else 0
        return Progress(float(np.mean(losses)), float(moved))

    def _judge(self, own: Progress) -> Verdict:
        context, parameters = self._context, self._parameters
        total = total_progress(context, own)
        self._losses.append(self._loss.floor + total.loss)
        context.log_metric("loss", self._epochs, self._losses[-1])
        if parameters.early_stop == "weight_diff":
            # FATE's vertical models compare the distance itself with tol, not its ratio to the weights.
            converged = math.sqrt(max(total.squared_move, 0)) < parameters.tol
        else:
            converged = loss_converged(parameters, self._losses)
        goes_on = not converged and self._epochs + 1 < parameters.max_iter
        verdict = Verdict(converged, goes_on and context.checkpoint_due())
        announce(context, verdict)
        if not goes_on and self._losses[-1] > self._losses[0]:
            context.log.warning("the loss ended higher than it began; scale the columns, or lower learning_rate")
        return verdict

    def _with_target(self) -> Floats:
        return np.append(self._weights, -1) if self._is_guest else self._weights

    def _save(self) -> None:
        state = {"weights": self._weights, "optimizer": self._optimizer.state(), "losses": self._losses}
        self._context.save_checkpoint(self._epochs, {**state, "epochs": self._epochs})

    def _resume(self) -> None:
        if (state := resume(self._context)) is not None:
            self._weights, self._losses, self._epochs = state["weights"], state["losses"], state["epochs"]
            self._optimizer.restore(state["optimizer"])
            for epoch, value in enumerate(self._losses, self._first_epoch):
                self._context.log_metric("loss", epoch, value)
