"""Start training from the weights of a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fedflow.components.training.matrix import Floats, some_names
from fedflow.spec.causes import TaskError


def warm_weights(
    weights: Mapping[str, float], intercept: float, columns: Sequence[str], *, fit_intercept: bool
) -> Floats:
    """A linear model's weights in the order of the training table's columns, with the intercept last."""
    lacking, extra = sorted(set(weights) - set(columns)), sorted(set(columns) - set(weights))
    if lacking or extra:
        sides = [
            f"only {side} has {some_names(only)}"
            for side, only in (("the model", lacking), ("the table", extra))
            if only
        ]
        raise TaskError("different_from_model", f"a warm start needs the model's columns, but {', and '.join(sides)}")
    if intercept and not fit_intercept:
        raise TaskError("bad_parameters", "the model to start from has an intercept; set init_param.fit_intercept")
    return np.array([weights[name] for name in columns] + [intercept] * fit_intercept, np.float64)
