"""Federated averaging for logistic regression.

From McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data" (AISTATS 2017).

1. The guest sends its column names, and each host checks that it has the same ones.
2. A secure sum gives the total number of rows.
3. Each member trains on its own rows for `aggregate_iters` epochs, with an optimizer whose state stays its own.
4. A secure sum gives the mean of the members' weights and losses, weighted by rows. All go on from those weights,
   and judge convergence from the same figures, so they stop together.

Every member learns the total number of rows, and each mean. From them it can work out the mean of the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedflow.components.homo_lr import HomoLRParameters
from fedflow.components.training.matrix import Floats
from fedflow.components.training.optimizer import Optimizer, initial_weights, loss_converged, weights_converged
from fedflow.components.training.predictions import sigmoid
from fedflow.components.training.resume import resume
from fedflow.components.training.secure_sum import SecureSum
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json

Rows = slice | NDArray[np.int64]


@dataclass(frozen=True)
class Trained:
    weights: Floats
    losses: list[float]  # each epoch's mean log loss over all members' rows, without the penalty
    converged: bool


def agree_on_columns(context: Context, own: list[str]) -> list[str]:
    """The feature columns, in the guest's order."""
    if not own:
        raise TaskError("bad_input", "the table has no feature columns to train on")
    if context.member == context.guest:
        for host in context.hosts:
            context.send(host, "columns", own)
        return own
    columns = context.receive(context.guest, "columns")
    if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
        raise TaskError("bad_message", f"{context.guest} did not send column names")
    if sorted(columns) != sorted(own):
        theirs, ours = sorted(set(columns) - set(own)), sorted(set(own) - set(columns))
        detail = f"the columns differ: only {context.guest} has {theirs}, and only {context.member} has {ours}"
        raise TaskError("different_columns", detail)
    return columns


def train(
    context: Context,
    parameters: HomoLRParameters,
    features: Floats,
    labels: Floats,
    *,
    start: Floats | None,
    as_model: Callable[[Floats], Json],
) -> Trained:
    """As in FATE, a warm start takes only the weights `start`: the epochs count from 0 again."""
    secure_sum = SecureSum(context)
    share = _share_of_rows(secure_sum, len(labels))
    weights = _first_weights(context, parameters, features.shape[1], labels) if start is None else start
    optimizer = Optimizer(parameters, len(weights), intercept=parameters.init_param.fit_intercept)
    losses: list[float] = []
    if state := resume(context):
        weights, losses = state["weights"], state["losses"]
        optimizer.restore(state["optimizer"])
        _log_losses(context, losses, 0)

    while True:
        epochs = range(len(losses), min(len(losses) + parameters.aggregate_iters, parameters.max_iter))
        own_weights, own_losses = weights, []
        for epoch in epochs:
            batches = _batches(context, parameters, len(labels), epoch)
            own_weights, loss = _run_epoch(optimizer, own_weights, features, labels, batches)
            own_losses.append(loss)
        try:
            mean = secure_sum.add(share * np.append(own_weights, own_losses))
        except OverflowError as error:
            raise TaskError("diverged", f"the loss or the weights grew without bound by epoch {epochs[-1]}") from error

        before, weights = weights, mean.values[: len(weights)]
        losses += mean.values[len(weights) :].tolist()
        _log_losses(context, losses, epochs.start)
        if any(parameters.callback_param.keeps(epoch + 1) for epoch in epochs):  # FATE's HomoLR counts from 1 here
            context.keep_model(epochs[-1], as_model(weights))
        converged = loss_converged(parameters, losses) or weights_converged(parameters, before, weights)
        if converged or epochs.stop == parameters.max_iter:
            return Trained(weights, losses, converged)
        if mean.checkpoint_due:
            context.save_checkpoint(epochs.stop, {"weights": weights, "losses": losses, "optimizer": optimizer.state()})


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


def _batches(context: Context, parameters: HomoLRParameters, rows: int, epoch: int) -> list[Rows]:
    size = parameters.batch_size
    if size == -1 or size >= rows:
        return [slice(None)]
    # Seeded by the epoch, so that a resumed attempt draws the same batches.
    order = np.random.default_rng([context.seed, epoch]).permutation(rows) if parameters.shuffle else np.arange(rows)
    return [order[start : start + size] for start in range(0, rows, size)]


def _run_epoch(
    optimizer: Optimizer, weights: Floats, features: Floats, labels: Floats, batches: list[Rows]
) -> tuple[Floats, float]:
    loss = 0.0
    with np.errstate(over="ignore", invalid="ignore"):  # the secure sum refuses what is not finite
        for batch in batches:
            x, y = features[batch], labels[batch]
            margins = x @ weights
            loss += float(np.sum(np.logaddexp(0, margins) - y * margins))
            weights = optimizer.step(weights, (sigmoid(margins) - y) @ x / len(y), optimizer.steps)
    return weights, loss / len(labels)


def _log_losses(context: Context, losses: list[float], start: int) -> None:
    for epoch in range(start, len(losses)):
        context.log_metric("loss", epoch, losses[epoch])
