"""One member's part of a training problem."""

from dataclasses import dataclass

import numpy as np

from fedflow.components.training.matrix import Floats


@dataclass(frozen=True)
class Design:
    features: list[str]
    matrix: Floats  # the features, and then a column of ones if the model has an intercept here
    targets: Floats  # the guest's label, or a column for each class; a host has none
    sample_weights: Floats | None  # the guest's, with a mean of 1

    @property
    def size(self) -> int:
        """The number of weights."""
        return int(self.matrix.shape[1])

    @property
    def intercept(self) -> bool:
        return self.size > len(self.features)

    @property
    def width(self) -> int:
        return self.size + int(self.targets.shape[1])

    @property
    def names(self) -> list[str]:
        return self.features + ["the intercept"] * self.intercept + ["the label"] * (self.width - self.size)

    def with_targets(self) -> Floats:
        return np.hstack([self.matrix, self.targets]) if self.targets.size else self.matrix

    def extended(self, weights: Floats, mix: Floats) -> Floats:
        """Weights for all columns. The members' weighted columns add up to the residual from `targets @ mix`."""
        return np.append(weights, -mix)
