"""A row's expected count is its exposure times the exponential of its score. `gradient.py` has the protocol."""

from collections.abc import Mapping, Sequence

import numpy as np

from fedflow.components.hetero_poisson import HeteroPoissonParameters
from fedflow.components.hetero_poisson.gradient import PoissonGradient
from fedflow.components.training.frame import run_learner
from fedflow.components.training.learner import Description
from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.learner import VerticalLearner
from fedflow.components.vertical.peers import Team
from fedflow.components.vertical.share import Share
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json

_LEAST_EXPOSURE = 1e-7  # stands in for 0 under the logarithm, as in FATE


def run(context: Context, parameters: HeteroPoissonParameters) -> None:
    run_learner(_Poisson(context, parameters))


class _Poisson(VerticalLearner[HeteroPoissonParameters]):
    regression = True
    _exposure: str | None = None  # the guest's column

    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        named = self.parameters.exposure_colname if self.holds_labels else None
        self._exposure = model.get("exposure") if model else None
        if named and named in next(iter(tables.values())).features:
            self._exposure = named
        elif named and named != self._exposure:
            self.context.log.warning("exposure_colname is not used, as in FATE: the table has no column %r", named)
        for table in tables.values():
            self._exposures(table)
        super().prepare(tables, model)

    def features(self, table: Table) -> list[str]:
        return [name for name in table.features if name != self._exposure]

    def targets(self, table: Table, target: Floats) -> tuple[Floats, Floats]:
        if target.min() < 0:
            raise TaskError("bad_input", f"the label {table.label!r} has negative values, which cannot be counts")
        return super().targets(table, target)

    def gradient(self, table: Table, team: Team, design: Design, batches: Sequence[Rows]) -> PoissonGradient:
        offsets = np.log(np.maximum(self._exposures(table), _LEAST_EXPOSURE))
        return PoissonGradient(offsets, self.context, team, design, batches)

    def as_model(self, share: Share, epochs: int) -> Json:
        return super().as_model(share, epochs) | {"exposure": self._exposure}

    def score(self, model: Json, tables: Mapping[str, Table]) -> Mapping[str, Floats] | None:
        margins = self.margins(model, tables)
        with np.errstate(over="ignore", invalid="ignore"):
            means = {split: np.exp(z) * self._exposures(tables[split]) for split, z in margins.items()}
        if not all(np.isfinite(values).all() for values in means.values()):
            raise TaskError("bad_input", "a row's values are too large to score; prepare them as for training")
        return means or None

    def describe(self, model: Json) -> Description:
        plain = super().describe(model)
        return Description(plain.summary | {"exposure": model["exposure"]}, plain.results)

    def _exposures(self, table: Table) -> Floats:
        if self._exposure is None:
            return np.ones(len(table))
        exposures = feature_matrix(table, [self._exposure])[:, 0]
        if (exposures < 0).any():
            raise TaskError("bad_input", f"the exposure {self._exposure!r} has negative values")
        return exposures
