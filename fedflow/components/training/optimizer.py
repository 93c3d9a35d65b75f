"""How a linear model's weights start, move and come to rest. The constants are FATE 1.11's.

Weights are one vector, with the intercept last if there is one.
"""

import math
from typing import Any

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.components.training.parameters import InitParam, LinearParameters

_MOMENTUM = 0.9
_RMSPROP_MEMORY = 0.99
_ADAM_MEMORY = 0.999


def initial_weights(init: InitParam, size: int, seed: int, *, stream: int = 0) -> Floats:
    """`size` counts the intercept. Members that should start from different weights pass different streams."""
    generator = np.random.default_rng([seed if init.random_seed is None else init.random_seed, stream])
    if init.init_method == "random_uniform":
        return generator.random(size)
    if init.init_method == "random_normal":
        return generator.standard_normal(size)
    return np.full(size, {"zeros": 0.0, "ones": 1.0, "const": init.init_const}[init.init_method], np.float64)


def learning_rate(parameters: LinearParameters, time: int) -> float:
    slowdown = 1 + parameters.decay * time
    return parameters.learning_rate / (math.sqrt(slowdown) if parameters.decay_sqrt else slowdown)


class Optimizer:
    def __init__(self, parameters: LinearParameters, size: int, *, intercept: bool) -> None:
        self._parameters = parameters
        self._alpha = np.full(size, parameters.alpha, np.float64)
        if intercept:
            self._alpha[-1] = 0
        self.steps = 0
        self._mean: Floats = np.zeros(size)
        self._square: Floats = np.zeros(size)

    def step(self, weights: Floats, gradient: Floats, time: int) -> Floats:
        """The next weights, given the gradient of the mean loss without the penalty.

        The learning rate decays with `time`, counted from 0: FATE counts epochs in vertical models and
        batches in horizontal ones.
        """
        parameters = self._parameters
        rate = learning_rate(parameters, time)
        if parameters.penalty == "L2":
            gradient = gradient + self._alpha * weights
        self.steps += 1
        moved = weights - self._move(gradient, rate)
        if parameters.penalty == "L1":
            moved = np.sign(moved) * np.maximum(np.abs(moved) - rate * self._alpha, 0)
        return moved

    def penalty(self, weights: Floats) -> float:
        """What the penalty adds to the loss."""
        if self._parameters.penalty == "L1":
            return float(self._alpha @ np.abs(weights))
        if self._parameters.penalty == "L2":
            return float(self._alpha @ weights**2) / 2
        return 0.0

    def state(self) -> dict[str, Any]:
        """A value for a checkpoint, which `restore` takes."""
        return {"steps": self.steps, "mean": self._mean, "square": self._square}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self._mean, self._square = state["steps"], state["mean"], state["square"]

    def _move(self, gradient: Floats, rate: float) -> Floats:
        match self._parameters.optimizer:
            case "sgd":
                return rate * gradient
            case "nesterov_momentum_sgd":
                self._mean = _MOMENTUM * self._mean + rate * gradient
                return _MOMENTUM * self._mean + rate * gradient
            case "adagrad":
                self._square = self._square + gradient**2
                return rate * gradient / (np.sqrt(self._square) + 1e-7)
            case "rmsprop":
                self._square = _RMSPROP_MEMORY * self._square + (1 - _RMSPROP_MEMORY) * gradient**2
                return rate * gradient / np.sqrt(self._square + 1e-6)
            case "adam":
                self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
                self._square = _ADAM_MEMORY * self._square + (1 - _ADAM_MEMORY) * gradient**2
                spread: Floats = np.sqrt(self._square / (1 - _ADAM_MEMORY**self.steps))
                return rate * self._mean / (1 - _MOMENTUM**self.steps) / (spread + 1e-8)


def loss_converged(parameters: LinearParameters, losses: list[float]) -> bool:
    """Whether `early_stop` is `diff` or `abs`, and the losses so far meet it."""
    if parameters.early_stop == "diff":
        return len(losses) > 1 and abs(losses[-1] - losses[-2]) < parameters.tol
    return parameters.early_stop == "abs" and losses[-1] <= parameters.tol


def weights_converged(parameters: LinearParameters, before: Floats, after: Floats) -> bool:
    """Whether `early_stop` is `weight_diff`, and the change is small beside the weights themselves."""
    allowed = parameters.tol * max(float(np.linalg.norm(after)), 1)
    return parameters.early_stop == "weight_diff" and float(np.linalg.norm(after - before)) < allowed
