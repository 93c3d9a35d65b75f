"""HomoSecureBoost: boosted trees for parties that hold the same columns about different rows."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from fedflow.components.boosting.parameters import BOOSTING_AGREED, BoostingParameters
from fedflow.components.training.messages import COLUMNS_MESSAGE, TRAINING_METRICS, horizontal_messages, trains
from fedflow.components.training.review import review_horizontal
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, Review, Usage
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid


class HomoSecureBoostParameters(BoostingParameters):
    backend: Annotated[Literal["distributed", "memory"], LOWER_CASE] = Field(
        "distributed", description="Where FATE adds up histograms. fedflow has one way, with a note."
    )

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        if self.backend != "distributed":
            yield Remark("backend", "histograms are always added up in memory")


def _review(usage: Usage) -> Review:
    general = review_horizontal(usage)
    faults = usage.agreed.training_faults() if trains(usage) else ()
    return Review((*general.faults, *faults), general.notes)


def _weights(model: Json) -> Grid:
    """A row for each node, after one for the scores that every row starts with."""
    outputs = len(model["start"])
    titles = [f"class {name}" for name in model["classes"]] if outputs > 1 else ["score"]
    tests = ["column", "threshold", "missing", "left", "right", "gain"]
    rows: list[list[Any]] = [[*[None] * (4 + len(tests)), *model["start"]]]
    for round_, trees in enumerate(model["rounds"]):
        for output, tree in enumerate(trees):
            for position, node in enumerate(tree):
                split: list[Any] = [None] * len(tests)
                adds = [None] * outputs
                if test := node.get("test"):
                    side = "left" if test["missing_left"] else "right"
                    split = [test["column"], test["threshold"], side, node["left"], node["left"] + 1, node["gain"]]
                else:
                    adds[output : output + len(node["value"])] = node["value"]
                rows.append([round_, output, position, node["rows"], *split, *adds])
    return Grid(name="trees", columns=["round", "tree", "node", "rows", *tests, *titles], rows=rows)


# Every member chooses the splits by itself, so all that bears on the choice must be equal.
_AGREED = (
    *BOOSTING_AGREED,
    *("objective_param.objective", "objective_param.params", "learning_rate", "n_iter_no_change", "tol"),
    *("bin_num", "binning_error", "subsample_feature_rate", "random_seed", "use_missing", "zero_as_missing"),
    *(f"tree_param.{name}" for name in ("criterion_params", "min_impurity_split", "min_child_weight")),
    *(f"tree_param.{name}" for name in ("feature_importance_type", "use_missing", "zero_as_missing")),
)
_TASK = "fedflow.components.homo_secureboost.task:run"

MODULE = Module(
    name="HomoSecureBoost",
    summary="Trains gradient-boosted trees on rows that several parties hold, by securely adding up their histograms.",
    parameters=HomoSecureBoostParameters,
    roles={"guest": _TASK, "host": _TASK},
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=(
        COLUMNS_MESSAGE,
        *horizontal_messages(
            "counts of values up to the split points tried; gradients, hessians and rows by node, column and bin; "
            "the sizes of these; losses and sample weights; for regression, labels"
        ),
    ),
    agreed=_AGREED,
    review=_review,
    weights=_weights,
)
