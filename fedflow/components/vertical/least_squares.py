"""The vertical models whose loss is quadratic: linear regression, and logistic regression in its Taylor form.

FATE's logistic regression minimises the second-order Taylor form of the loss (Hardy et al., "Private federated
learning on vertically partitioned data via entity resolution and additively homomorphic encryption", 2017). For a
score z and a label y of -1 or 1 that is log 2 - y z / 2 + z^2 / 8, which is least squares towards 2 y.
"""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from fedflow.components.training.labels import own_classes, target_of
from fedflow.components.training.learner import Description, Training
from fedflow.components.training.matrix import Floats
from fedflow.components.training.predictions import sigmoid
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.calibration import calibrate
from fedflow.components.vertical.descent import Gradient
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.learner import Settings, VerticalLearner
from fedflow.components.vertical.parameters import CalibratedParameters, VerticalParameters
from fedflow.components.vertical.peers import Team
from fedflow.components.vertical.quadratic import QuadraticGradient, QuadraticLoss
from fedflow.components.vertical.shared_descent import SharedProducts
from fedflow.components.vertical.sshe import SSHEParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json


class _LeastSquares(VerticalLearner[Settings]):
    loss: ClassVar[QuadraticLoss]

    def gradient(self, table: Table, team: Team, design: Design, batches: Sequence[Rows]) -> Gradient | SharedProducts:
        if isinstance(self.parameters, SSHEParameters) and not self.parameters.reveal_every_iter:
            return SharedProducts(self.loss, self.context, team, design, batches)
        return QuadraticGradient(self.loss, self.context, team, design, batches)


class LinearRegression(_LeastSquares[VerticalParameters]):
    regression = True
    loss = QuadraticLoss(curvature=1)

    def score(self, model: Json, tables: Mapping[str, Table]) -> Mapping[str, Floats] | None:
        return self.margins(model, tables) or None


class LogisticRegression(_LeastSquares[CalibratedParameters]):
    one_vs_rest = True
    loss = QuadraticLoss(curvature=1 / 4, floor=math.log(2) - 1 / 2)

    def __init__(self, context: Context, parameters: CalibratedParameters) -> None:
        super().__init__(context, parameters)
        self._many_classes = False
        # The train rows' margins under each finished model, by its very weights object, so that they cross only once.
        self._finished: list[tuple[object, dict[str, Floats]]] = []

    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        super().prepare(tables, model)
        if self.holds_labels and "train" in tables:
            started_with_many = "one_vs_rest" in (self.context.read_model() or {})
            self._many_classes = len(own_classes(tables["train"])) > 2 or started_with_many

    def targets(self, table: Table, target: Floats) -> tuple[Floats, Floats]:
        towards = 4 * target - 2
        if not self._many_classes:
            return super().targets(table, towards)
        _, firsts, classes = np.unique(target_of(table, own_classes(table)), return_index=True, return_inverse=True)
        return np.eye(len(firsts))[classes], towards[firsts]

    def finish(self, training: Training, model: Json) -> Json:
        """Hosts take part whether or not the guest calibrates, so they need not be told."""
        margins = self.margins(model, {"train": training.table})
        self._finished.append((model["weights"], margins))
        if self.parameters.calibrate and training.target is not None:
            return model | {"calibration": calibrate(margins["train"], training.target)}
        return model

    def score(self, model: Json, tables: Mapping[str, Table]) -> Mapping[str, Floats] | None:
        known = [margins for weights, margins in self._finished if weights is model["weights"]]
        rest = {split: table for split, table in tables.items() if split != "train" or not known}
        margins = (known[0] if known else {}) | (self.margins(model, rest) if rest else {})
        line = model.get("calibration", {"slope": 1, "intercept": 0})
        return {split: sigmoid(line["slope"] * z + line["intercept"]) for split, z in margins.items()} or None

    def describe(self, model: Json) -> Description:
        plain = super().describe(model)
        return Description(plain.summary | {key: model[key] for key in model.keys() & {"calibration"}}, plain.results)
