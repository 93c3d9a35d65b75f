"""How the guest moves the weights by the members' mean change.

FedAdam is from Reddi et al., "Adaptive Federated Optimization" (ICLR 2021), with Flower's correction of its bias.
"""

import math
from collections.abc import Iterable

import numpy as np

from fedflow.components.fedavg.client import Arrays
from fedflow.components.fedavg.parameters import FedAvgParameters
from fedflow.components.fedavg.updates import pieces
from fedflow.components.training.matrix import Floats
from fedflow.spec.causes import TaskError


def first_moments(parameters: FedAvgParameters, weights: Arrays) -> list[Floats]:
    """FedAdam's two, for each piece of the weights."""
    return [np.zeros((2, len(piece))) for piece in pieces(weights)] if parameters.strategy == "fedadam" else []


def advance(
    parameters: FedAvgParameters, number: int, weights: Arrays, moments: list[Floats], changes: Iterable[Floats]
) -> None:
    """Changes `weights` and `moments` in place. Arrays of whole numbers, such as counters, are only averaged."""
    for index, (piece, change) in enumerate(zip(pieces(weights), changes, strict=True)):
        if piece.dtype.kind != "f":
            piece[:] = np.rint(piece + change)
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            piece += _adam(parameters, number, moments[index], change.astype(np.float64)) if moments else change
        if not np.isfinite(piece).all():
            raise TaskError("diverged", f"the mean weights are not finite in round {number}")


def _adam(parameters: FedAvgParameters, number: int, moments: Floats, change: Floats) -> Floats:
    beta_1, beta_2 = parameters.beta_1, parameters.beta_2
    moments[0] = beta_1 * moments[0] + (1 - beta_1) * change
    moments[1] = beta_2 * moments[1] + (1 - beta_2) * change**2
    rate = parameters.eta * math.sqrt(1 - beta_2 ** (number + 1)) / (1 - beta_1 ** (number + 1))
    step: Floats = rate * moments[0] / (np.sqrt(moments[1]) + parameters.tau)
    return step
