"""Calls a user's model as Flower calls a NumPyClient, and checks what it returns."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.fedavg.parameters import FedAvgParameters
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

Arrays = list[NDArray[Any]]


@dataclass(frozen=True)
class Measured:
    examples: int
    metrics: dict[str, float]


class Client:
    """The model gets copies of the weights, since many train in place."""

    def __init__(self, parameters: FedAvgParameters, train: Table, validate: Table, seed: int) -> None:
        if parameters.installed is None:
            raise TaskError("bad_parameters", "FedAvg runs only as a model that `fedavg_model` has made")
        self._name, factory = parameters.installed
        self._config = {"seed": seed % 2**32, **parameters.config}
        self._proximal = {} if parameters.proximal_mu is None else {"proximal_mu": parameters.proximal_mu}
        self._model = (resolve_name(factory) if isinstance(factory, str) else factory)(
            train, validate, {**self._config}
        )

    def first_weights(self) -> Arrays:
        return _copies(self._arrays("get_parameters", self._model.get_parameters({**self._config})))

    def fit(self, weights: Arrays, number: int) -> tuple[Arrays, Measured]:
        returned = self._model.fit(_copies(weights), {**self._config, **self._proximal, "server_round": number})
        arrays, measured = self._parts("fit", "arrays", returned)
        fitted = self._arrays("fit", arrays)
        if difference := differing_shape(fitted, weights):
            raise self._fault("fit", f"must return arrays like those it was given, but {difference}")
        if not all(np.isfinite(array).all() for array in fitted):
            raise TaskError("diverged", f"{self._name}.fit returned weights that are not finite in round {number}")
        return fitted, measured

    def evaluate(self, weights: Arrays, number: int) -> Measured:
        returned = self._model.evaluate(_copies(weights), {**self._config, "server_round": number})
        loss, measured = self._parts("evaluate", "loss", returned)
        if not isinstance(loss, Real):
            raise self._fault("evaluate", f"must return its loss as a float, not a {type(loss).__name__}")
        if not math.isfinite(loss):
            raise TaskError("diverged", f"{self._name}.evaluate returned a loss of {loss} in round {number}")
        return Measured(measured.examples, {**measured.metrics, "loss": float(loss)})

    def _parts(self, method: str, first: str, returned: Any) -> tuple[Any, Measured]:
        match returned:
            case (value, Integral() as examples, dict(metrics)) if int(examples) >= 0:
                numbers = {str(name): float(each) for name, each in metrics.items() if isinstance(each, Real)}
                if odd := [name for name, each in numbers.items() if not math.isfinite(each)]:
                    raise self._fault(method, f"returned the metric {odd[0]!r}, which is not finite")
                return value, Measured(int(examples), numbers)
        raise self._fault(method, f"must return ({first}, number of examples, dict of metrics)")

    def _arrays(self, method: str, arrays: Any) -> Arrays:
        if isinstance(arrays, list | tuple) and arrays and all(map(_is_real, arrays)):
            return [np.asarray(array) for array in arrays]
        raise self._fault(method, "must give the weights as a list of one or more NumPy arrays of real numbers")

    def _fault(self, method: str, problem: str) -> TaskError:
        return TaskError("module_error", f"{self._name}.{method} {problem}")


def differing_shape(found: Arrays, wanted: Arrays) -> str | None:
    if len(found) != len(wanted):
        return f"there are {len(found)} arrays in place of {len(wanted)}"
    pairs = enumerate(zip(found, wanted, strict=True))
    return next(
        (f"array {i} has the shape {a.shape}, not {b.shape}" for i, (a, b) in pairs if a.shape != b.shape), None
    )


def _is_real(array: Any) -> bool:
    return isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "biuf" and array.dtype.itemsize <= 8


def _copies(arrays: Arrays) -> Arrays:
    return [array.copy() for array in arrays]
