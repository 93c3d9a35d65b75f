"""A boosted model: rounds of trees whose leaves add up to a row's scores. It is kept as the JSON that is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedflow.components.boosting.objectives import Objective, objective_for
from fedflow.components.boosting.parameters import BoostingParameters
from fedflow.components.boosting.tree import Tree, from_json, importance, shown, to_json
from fedflow.components.training.learner import Description
from fedflow.components.training.matrix import Floats, some_names
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Weights


def outputs_by_tree(classes: int, parameters: BoostingParameters) -> list[slice]:
    """For each tree of a round, the scores that it adds to."""
    outputs = classes if classes > 2 else 1
    if parameters.multi_mode == "multi_output":
        return [slice(0, outputs)]
    return [slice(output, output + 1) for output in range(outputs)]


def check_warm_start(model: Json, parameters: BoostingParameters, columns: Sequence[str]) -> None:
    if different := sorted(model["importance"].keys() ^ set(columns)):
        detail = f"a warm start needs the model's columns, but they differ in {some_names(different)}"
        raise TaskError("different_from_model", detail)
    if model["missing"] != parameters.missing:
        raise TaskError("bad_parameters", "a warm start needs the model's use_missing and zero_as_missing")
    if model.get("objective", parameters.objective_param.objective) != parameters.objective_param.objective:
        raise TaskError("bad_parameters", f"a warm start needs the model's objective, {model['objective']}")


def ranked(model: Json) -> dict[str, float]:
    """The importance of the columns that are used, the highest first."""
    return dict(sorted(((name, value) for name, value in model["importance"].items() if value), key=lambda x: -x[1]))


@dataclass(frozen=True)
class Ensemble:
    model: Json

    @classmethod
    def empty(cls, parameters: BoostingParameters, columns: Sequence[str], start: Floats) -> "Ensemble":
        model = {
            "objective": parameters.objective_param.objective,
            "objective_parameter": parameters.objective_param.parameter,
            "missing": parameters.missing,
            "start": start.tolist(),
            "rounds": [],
            "losses": [],
            "importance": dict.fromkeys(columns, 0.0),
        }
        return cls(model)

    def __len__(self) -> int:
        return len(self.model["rounds"])

    @property
    def objective(self) -> Objective:
        return objective_for(self.model["objective"], self.model["objective_parameter"], len(self.model["start"]))

    def first_scores(self, rows: int) -> Floats:
        return np.tile(np.array(self.model["start"], np.float64), (rows, 1))

    def trees(self, first_round: int = 0) -> Iterator[tuple[Tree, Floats]]:
        """Each tree, and what each of its nodes adds to all of the scores."""
        for trees in self.model["rounds"][first_round:]:
            for output, tree in enumerate(map(from_json, trees)):
                added = np.zeros((len(tree), len(self.model["start"])))
                added[:, output : output + len(tree[0].value)] = [node.value for node in tree]
                yield tree, added

    def predict(self, scores: Floats) -> Floats:
        """In the shape that `Learner.score` returns."""
        predicted = self.objective.predict(scores)
        return predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def add_round(self, trees: Sequence[Tree], loss: float, parameters: BoostingParameters) -> bool:
        """Returns whether the loss has converged."""
        if not np.isfinite(loss):
            raise TaskError("diverged", f"the loss is not finite after {len(self) + 1} rounds; lower learning_rate")
        totals, losses = self.model["importance"], self.model["losses"]
        for name, value in importance(trees, list(totals), parameters.tree_param.feature_importance_type).items():
            totals[name] += value
        self.model["rounds"].append([to_json(tree) for tree in trees])
        losses.append(loss)
        return parameters.n_iter_no_change and len(losses) > 1 and abs(losses[-1] - losses[-2]) < parameters.tol

    def describe(self) -> Description:
        titled = (
            (f"round {number}" + f", class {output}" * (len(trees) > 1), from_json(tree))
            for number, trees in enumerate(self.model["rounds"])
            for output, tree in enumerate(trees)
        )
        summary = {"loss_history": self.model["losses"], "feature_importance": ranked(self.model)}
        return Description(summary, [Weights(name="feature_importance", values=ranked(self.model)), shown(titled)])
