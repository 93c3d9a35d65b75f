"""LocalBaseline: what a member can reach with its own table, to compare a federated model with. It sends nothing."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from fedflow.components.local_baseline.options import ModelOptions
from fedflow.components.training.parameters import PredictParam
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, NullMeansDefault, Parameters, Review, Usage

_TASK = "fedflow.components.local_baseline.task:run"


class LocalBaselineParameters(NullMeansDefault, Parameters):
    model_name: Annotated[Literal["logisticregression"], LOWER_CASE] = Field(
        "logisticregression", description="The only kind of model, in any case of letters."
    )
    model_opts: ModelOptions = Field(default_factory=ModelOptions, description="scikit-learn's arguments.")
    predict_param: PredictParam = Field(default_factory=PredictParam, description="How a score becomes a class.")

    def notes(self) -> Iterator[Remark]:
        options = self.model_opts
        for name in ("n_jobs", "verbose", "warm_start"):
            if getattr(options, name):
                yield Remark(f"model_opts.{name}", "changes no result, and is ignored")
        if options.l1_ratio is not None and options.penalty != "elasticnet":
            yield Remark("model_opts.l1_ratio", "is used only with the penalty elasticnet")


def _review(usage: Usage) -> Review:
    if "train_data" not in usage.inputs and not usage.has_model:
        return Review(faults=(Remark("", "connect train_data to train, or a model to predict with"),))
    if "train_data" in usage.inputs and usage.has_model:
        return Review(faults=(Remark("", "a baseline has no warm start; connect train_data or a model, not both"),))
    return Review()


MODULE = Module(
    name="LocalBaseline",
    summary="Trains scikit-learn's logistic regression on one member's own table, to compare a federated model with.",
    parameters=LocalBaselineParameters,
    roles={"guest": _TASK, "host": _TASK},
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    review=_review,
)
