"""Federated averaging for logistic regression.

From McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data" (AISTATS 2017). The
proximal term is that of Li et al., "Federated Optimization in Heterogeneous Networks" (MLSys 2020).

1. The guest sends its column names, and each host checks that it has the same ones.
2. Secure sums give the total number of rows, and the mean sample weight.
3. Each member trains on its own rows for `aggregate_iters` epochs, with an optimizer whose state stays its own.
4. A secure sum gives the mean of the members' weights and losses, weighted by rows. All go on from those weights,
   and judge convergence from the same figures, so they stop together.

Every member learns the total number of rows, and each mean. From them it can work out the mean of the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fedflow.components.homo_lr import HomoLRParameters
from fedflow.components.training.learner import Fitted, Training
from fedflow.components.training.matrix import Floats
from fedflow.components.training.optimizer import Optimizer, initial_weights, loss_converged, weights_converged
from fedflow.components.training.predictions import sigmoid
from fedflow.components.training.secure_sum import SecureSum
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json

Batch = slice | NDArray[np.int64]
_LEAST_MEAN_WEIGHT = 1e-6  # a sum keeps 32 bits after the binary point


@dataclass(frozen=True)
class Rows:
    features: Floats
    labels: Floats
    weights: Floats


def train(
    context: Context,
    parameters: HomoLRParameters,
    training: Training,
    rows: Rows,
    *,
    start: Floats | None,
    as_model: Callable[[Floats], Json],
) -> Fitted:
    """As in FATE, a warm start takes only the weights `start`: the epochs count from 0 again."""
    secure_sum = SecureSum(context)
    share = _share_of_rows(secure_sum, len(rows.labels))
    rows = replace(rows, weights=_scaled(secure_sum, rows.weights, share))
    weights = _first_weights(context, parameters, rows.features.shape[1], rows.labels) if start is None else start
    optimizer = Optimizer(parameters, len(weights), intercept=parameters.init_param.fit_intercept)
    pull = parameters.mu if parameters.use_proximal else 0
    losses: list[float] = []  # each epoch's mean log loss over all members' rows, without the penalty
    if state := training.resumed:
        weights, losses = state["weights"], state["losses"]
        optimizer.restore(state["optimizer"])

    while True:
        epochs = range(len(losses), min(len(losses) + parameters.aggregate_iters, parameters.max_iter))
        batches = [_batches(context, parameters, len(rows.labels), epoch) for epoch in epochs]
        try:
            mean = secure_sum.add(share * np.append(*_run_epochs(optimizer, weights, rows, batches, pull)))
        except OverflowError as error:
            raise TaskError("diverged", f"the loss or the weights grew without bound by epoch {epochs[-1]}") from error

        before, weights = weights, mean.values[: len(weights)]
        losses += mean.values[len(weights) :].tolist()
        for epoch in epochs:
            training.log_loss(epoch, losses[epoch])
        stop = training.end_epoch(epochs[-1], partial(as_model, weights), span=len(epochs))
        converged = loss_converged(parameters, losses) or weights_converged(parameters, before, weights)
        if stop or converged or epochs.stop == parameters.max_iter:
            return Fitted(as_model(weights), {"is_converged": converged, "loss_history": losses})
        if mean.checkpoint_due:
            state = {"weights": weights, "losses": losses, "optimizer": optimizer.state()}
            training.save_checkpoint(epochs.stop, state)


def _scaled(secure_sum: SecureSum, weights: Floats, share: float) -> Floats:
    """Sample weights with a mean of 1 over all members' rows."""
    try:
        mean = float(secure_sum.add(np.array([share * weights.mean()])).values[0])
    except OverflowError as error:
        raise TaskError("bad_input", "the sample weights are too large to add up; scale them down") from error
    if mean < _LEAST_MEAN_WEIGHT:
        raise TaskError("bad_input", "the sample weights are too small to add up; scale them up")
    return weights / mean


def _share_of_rows(secure_sum: SecureSum, rows: int) -> float:
    total = float(secure_sum.add(np.array([rows], np.float64)).values[0])
    if total <= rows:
        raise TaskError("bad_message", "the total number of rows leaves none for the other members")
    return rows / total


def _first_weights(context: Context, parameters: HomoLRParameters, size: int, labels: Floats) -> Floats:
    init = parameters.init_param
    weights = initial_weights(init, size, context.seed)
    positive = float(labels.mean())
    # As in FATE, "zeros" starts the intercept at the log odds of the member's own labels.
    if init.init_method == "zeros" and init.fit_intercept and 0 < positive < 1:
        weights[-1] = math.log(positive / (1 - positive))
    return weights


def _batches(context: Context, parameters: HomoLRParameters, rows: int, epoch: int) -> list[Batch]:
    size = parameters.batch_size
    if size == -1 or size >= rows:
        return [slice(None)]
    # Seeded by the epoch, so that a resumed attempt draws the same batches.
    order = np.random.default_rng([context.seed, epoch]).permutation(rows) if parameters.shuffle else np.arange(rows)
    return [order[start : start + size] for start in range(0, rows, size)]


def _run_epochs(
    optimizer: Optimizer, shared: Floats, rows: Rows, epochs: list[list[Batch]], pull: float
) -> tuple[Floats, Floats]:
    """This member's weights, and its loss in each epoch. `pull` draws the weights back towards `shared`."""
    weights, losses = shared, np.zeros(len(epochs))
    with np.errstate(over="ignore", invalid="ignore"):  # the secure sum refuses what is not finite
        for epoch, batches in enumerate(epochs):
            for batch in batches:
                x, y, counts = rows.features[batch], rows.labels[batch], rows.weights[batch]
                margins = x @ weights
                losses[epoch] += counts @ (np.logaddexp(0, margins) - y * margins)
                gradient = (counts * (sigmoid(margins) - y)) @ x / len(y) + pull * (weights - shared)
                weights = optimizer.step(weights, gradient, optimizer.steps)
    return weights, losses / len(rows.labels)
