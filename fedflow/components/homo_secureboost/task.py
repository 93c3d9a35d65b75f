"""HomoSecureBoost as a learner."""

from collections.abc import Mapping

from fedflow.components.boosting.columns import read_column
from fedflow.components.boosting.ensemble import Ensemble, check_warm_start
from fedflow.components.homo_secureboost import HomoSecureBoostParameters
from fedflow.components.homo_secureboost.rounds import Rounds
from fedflow.components.homo_secureboost.scoring import add_scores
from fedflow.components.training.frame import run_learner
from fedflow.components.training.header import agree_on_columns
from fedflow.components.training.learner import Description, Fitted, Learner, Training
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json


def run(context: Context, parameters: HomoSecureBoostParameters) -> None:
    run_learner(_HomoSecureBoost(context, parameters))


class _HomoSecureBoost(Learner[HomoSecureBoostParameters]):
    horizontal = True
    _columns: list[str]
    _scored: dict[str, tuple[Table, int, Floats]]  # by split, after so many rounds of the current fit

    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        parameters, self._scored = self.parameters, {}
        if model and ("rounds" not in model or "hosts" in model):
            raise TaskError("bad_input", "the input model is not a HomoSecureBoost model; check the DSL's model input")
        if "train" in tables:
            self.regression = parameters.task_type == "regression"
            self._columns = agree_on_columns(self.context, tables["train"].features)
            if model:
                check_warm_start(model, parameters, self._columns)
            for table in tables.values():  # rows that cannot be scored should fail before the training
                for name in self._columns:
                    read_column(table, name, **parameters.missing)
        elif model:
            self.regression = model["objective"] != "cross_entropy"

    def fit(self, training: Training) -> Fitted:
        self._scored = {}
        try:
            return Rounds(self.context, self.parameters, training, self._columns).run()
        except OverflowError as error:
            advice = "lower learning_rate, or scale down the labels or the sample weights"
            raise TaskError("diverged", f"the loss or its gradients are too large to add up; {advice}") from error

    def score(self, model: Json, tables: Mapping[str, Table]) -> dict[str, Floats]:
        ensemble = Ensemble(model)
        return {split: ensemble.predict(self._scores(ensemble, split, table)) for split, table in tables.items()}

    def describe(self, model: Json) -> Description:
        return Ensemble(model).describe()

    def _scores(self, ensemble: Ensemble, split: str, table: Table) -> Floats:
        """Validating after every round walks no tree twice."""
        known, rounds, scores = self._scored.get(split, (None, 0, None))
        if scores is None or known is not table or rounds > len(ensemble):
            rounds, scores = 0, ensemble.first_scores(len(table))
        scores = add_scores(scores.copy(), ensemble, table, rounds)
        self._scored[split] = table, len(ensemble), scores
        return scores
