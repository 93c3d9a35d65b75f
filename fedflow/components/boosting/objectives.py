"""The losses that boosting can minimise. Scores have one column for each output of the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.spec.causes import TaskError


class Objective(ABC):
    outputs = 1

    def start(self, labels: Floats, weights: Floats) -> Floats:
        """The score of every row before the first tree."""
        return np.zeros(self.outputs)

    def predict(self, scores: Floats) -> Floats:
        """Each row's probability of each class (of the second alone, if there are two), or its value."""
        return scores

    @abstractmethod
    def losses(self, scores: Floats, labels: Floats) -> Floats:
        """Each row's loss. A class's label is its position among the classes."""

    @abstractmethod
    def derivatives(self, scores: Floats, labels: Floats) -> tuple[Floats, Floats]:
        """The gradients and the hessians, shaped like the scores."""


class _Logistic(Objective):
    def predict(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))

    def losses(self, scores: Floats, labels: Floats) -> Floats:
        return np.asarray(np.logaddexp(0, scores[:, 0]) - labels * scores[:, 0])

    def derivatives(self, scores: Floats, labels: Floats) -> tuple[Floats, Floats]:
        chances = self.predict(scores)
        return chances - labels[:, None], chances * (1 - chances)


class _Softmax(Objective):
    def __init__(self, classes: int) -> None:
        self.outputs = classes

    def predict(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)))

    def losses(self, scores: Floats, labels: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(labels)), labels.astype(int)])

    def derivatives(self, scores: Floats, labels: Floats) -> tuple[Floats, Floats]:
        chances = self.predict(scores)
        return chances - (labels[:, None] == np.arange(self.outputs)), chances * (1 - chances)


_OfError = Callable[[Floats, float], Floats]


@dataclass(frozen=True)
class _Shape:
    """A loss and its two derivatives, as functions of the error and the objective's parameter."""

    loss: _OfError
    gradient: _OfError
    hessian: _OfError


_SHAPES = {
    "lse": _Shape(lambda e, _: e**2, lambda e, _: 2 * e, lambda e, _: np.full_like(e, 2)),
    "lae": _Shape(lambda e, _: np.abs(e), lambda e, _: np.sign(e), lambda e, _: np.ones_like(e)),
    "huber": _Shape(
        lambda e, d: d**2 * (np.hypot(1, e / d) - 1),
        lambda e, d: e / np.hypot(1, e / d),
        lambda e, d: np.hypot(1, e / d) ** -3,
    ),
    "fair": _Shape(
        lambda e, c: c * np.abs(e) - c**2 * np.log1p(np.abs(e) / c),
        lambda e, c: c * e / (np.abs(e) + c),
        lambda e, c: (c / (np.abs(e) + c)) ** 2,
    ),
    "log_cosh": _Shape(
        lambda e, _: np.logaddexp(e, -e) - np.log(2), lambda e, _: np.tanh(e), lambda e, _: 1 - np.tanh(e) ** 2
    ),
}


class _Regression(Objective):
    def __init__(self, name: str, parameter: float) -> None:
        self._name, self._shape, self._parameter = name, _SHAPES[name], parameter

    def start(self, labels: Floats, weights: Floats) -> Floats:
        if self._name == "lae":
            return np.asarray(np.quantile(labels, [0.5], weights=weights, method="inverted_cdf"))
        return np.array([np.average(labels, weights=weights)])

    def losses(self, scores: Floats, labels: Floats) -> Floats:
        return self._shape.loss(scores[:, 0] - labels, self._parameter)

    def derivatives(self, scores: Floats, labels: Floats) -> tuple[Floats, Floats]:
        errors = scores - labels[:, None]
        return self._shape.gradient(errors, self._parameter), self._shape.hessian(errors, self._parameter)


class _Tweedie(Objective):
    """The score is the logarithm of the mean. A power of 1 is Poisson's loss."""

    def __init__(self, power: float) -> None:
        self._power = power

    def start(self, labels: Floats, weights: Floats) -> Floats:
        mean = np.average(labels, weights=weights)
        if labels.min() < 0 or not mean:
            raise TaskError("bad_input", "the tweedie objective needs labels that are not negative, and not all 0")
        return np.array([np.log(mean)])

    def predict(self, scores: Floats) -> Floats:
        return np.exp(scores)

    def losses(self, scores: Floats, labels: Floats) -> Floats:
        low, high, score = 1 - self._power, 2 - self._power, scores[:, 0]
        return np.asarray(np.exp(high * score) / high - labels * (np.exp(low * score) / low if low else score))

    def derivatives(self, scores: Floats, labels: Floats) -> tuple[Floats, Floats]:
        low, high = 1 - self._power, 2 - self._power
        observed, expected = labels[:, None] * np.exp(low * scores), np.exp(high * scores)
        return expected - observed, high * expected - low * observed


def objective_for(name: str, parameter: float, classes: int) -> Objective:
    """`parameter` is that of huber, fair or tweedie. Only cross_entropy reads `classes`."""
    if name == "cross_entropy":
        return _Softmax(classes) if classes > 2 else _Logistic()
    return _Tweedie(parameter) if name == "tweedie" else _Regression(name, parameter)
