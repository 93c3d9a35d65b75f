"""Gradient descent, run by the guest and the hosts together: epochs, convergence and checkpoints."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from fedflow.components.training.learner import Fitted, Training
from fedflow.components.training.matrix import Floats
from fedflow.components.training.optimizer import Optimizer, loss_converged
from fedflow.components.training.parameters import LinearParameters
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.peers import Team
from fedflow.components.vertical.progress import Progress, Reporter, Verdict, announce, total_progress
from fedflow.components.vertical.share import Share
from fedflow.runtime.context import Context
from fedflow.spec.plan import Json


class Gradient(Protocol):
    def at(self, weights: Floats, mix: Floats, batch: int) -> tuple[Floats, float]:
        """This member's gradient of a batch's mean loss, and its part of that loss. All members call it together."""

    def check(self, weights: Floats) -> None:
        """Fails the task if the weights are out of range."""


class Steps(Protocol):
    """One model's weights as they move."""

    def epoch(self, time: int) -> Progress: ...

    def share(self) -> Share: ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class OwnWeights:
    """Steps in which each member sees its own weights and gradient."""

    def __init__(
        self,
        parameters: LinearParameters,
        design: Design,
        gradient: Gradient,
        visits: Sequence[int],
        mix: Floats,
        first: Floats,
    ) -> None:
        self._parameters, self._design, self._gradient = parameters, design, gradient
        self._visits, self._mix, self._weights = visits, mix, first
        self._optimizer = Optimizer(parameters, design.size, intercept=design.intercept)

    def epoch(self, time: int) -> Progress:
        start, losses = self._weights, []
        for batch in self._visits:
            slopes, loss = self._gradient.at(self._weights, self._mix, batch)
            losses.append(loss + self._optimizer.penalty(self._weights))
            self._weights = self._optimizer.step(self._weights, slopes, time)
        self._gradient.check(self._weights)  # the last step must stay in range too
        moved = np.sum((self._weights - start) ** 2) if self._parameters.early_stop == "weight_diff" else 0
        return Progress(float(np.mean(losses)), float(moved))

    def share(self) -> Share:
        return Share.from_weights(self._design.features, self._weights)

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights, "optimizer": self._optimizer.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self._weights = state["weights"]
        self._optimizer.restore(state["optimizer"])


class Descent:
    """A warm start goes on from the epoch count of its model, with a fresh optimizer, until `max_iter`."""

    def __init__(self, context: Context, parameters: LinearParameters, team: Team, training: Training) -> None:
        self._context, self._parameters, self._training = context, parameters, training
        self._end_epoch = self._judge if context.member == context.guest else Reporter(context, team).report
        self._first = self._epochs = epochs_of(training.start)
        self._losses: list[float] = []  # the guest's only

    def run(self, steps: Steps, as_model: Callable[[Share, int], Json]) -> Fitted:
        training, converged, stop = self._training, False, False
        if training.resumed:
            self._epochs, self._losses = training.resumed["epochs"], training.resumed["losses"]
            steps.restore(training.resumed["steps"])
        is_open = isinstance(steps, OwnWeights)
        while not (converged or stop) and self._epochs < self._parameters.max_iter:
            converged, checkpoint = self._end_epoch(steps.epoch(self._epochs))
            self._epochs += 1
            stop = is_open and training.end_epoch(self._epochs - 1, lambda: as_model(steps.share(), self._epochs))
            if checkpoint and not stop:
                state = {"steps": steps.state(), "losses": self._losses, "epochs": self._epochs}
                training.save_checkpoint(self._epochs, state)
        model = as_model(steps.share(), self._epochs)
        if not is_open:
            training.end_epoch(self._epochs - 1, lambda: model, span=self._epochs - self._first)
        if self._losses and self._losses[-1] > self._losses[0]:
            self._context.log.warning("the loss ended higher than it began; scale the columns, or lower learning_rate")
        return Fitted(model, {"is_converged": converged, "iterations": self._epochs})

    def _judge(self, own: Progress) -> Verdict:
        context, parameters = self._context, self._parameters
        total = total_progress(context, own)
        self._losses.append(total.loss)
        self._training.log_loss(self._epochs, total.loss)
        if parameters.early_stop == "weight_diff":
            # FATE's vertical models compare the distance itself with tol, not its ratio to the weights.
            converged = math.sqrt(max(total.squared_move, 0)) < parameters.tol
        else:
            converged = loss_converged(parameters, self._losses)
        goes_on = not converged and self._epochs + 1 < parameters.max_iter
        verdict = Verdict(converged, goes_on and context.checkpoint_due())
        announce(context, verdict)
        return verdict


def epochs_of(model: Json | None) -> int:
    return int(model.get("epochs", 0)) if model else 0
