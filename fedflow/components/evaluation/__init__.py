"""Evaluation: scores a model's predictions against the labels beside them. It sends nothing."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from fedflow.spec.module import LOWER_CASE, Module, NullMeansDefault, Parameters, unsupported

_METRICS = {
    "binary": ("auc", "ks", "accuracy", "precision", "recall", "f1_score", "roc", "lift", "gain", "confusion_mat"),
    "multi": ("accuracy", "precision", "recall", "f1_score", "confusion_mat"),
    "regression": (
        "explained_variance",
        "mean_absolute_error",
        "mean_squared_error",
        "median_absolute_error",
        "r2_score",
        "root_mean_squared_error",
    ),
}
_CHARTS = ("roc", "lift", "gain", "confusion_mat")
_ALIASES = {
    **dict.fromkeys(("l1", "mae", "regression_l1"), "mean_absolute_error"),
    **dict.fromkeys(("l2", "mse", "regression_l2", "regression"), "mean_squared_error"),
    **dict.fromkeys(("l2_root", "rmse"), "root_mean_squared_error"),
    "r2": "r2_score",
    "acc": "accuracy",
}


class EvaluationParameters(NullMeansDefault, Parameters):
    eval_type: Annotated[Literal["binary", "multi", "regression"], LOWER_CASE] = Field(
        "binary", description="The kind of prediction."
    )
    pos_label: int | float | str = Field(1, description="The class that counts as positive, when eval_type is binary.")
    metrics: tuple[str, ...] = Field((), description="What to report. By default, every metric of the eval_type.")
    unfold_multi_result: Annotated[bool, unsupported("unfolding classes", "use the confusion matrix")] = Field(
        False, description="Must be false: scoring each class against the rest is not supported."
    )
    run_clustering_arbiter_metric: Annotated[bool, unsupported("clustering", "set this to false")] = Field(
        False, description="Must be false: clustering is not supported."
    )

    @field_validator("eval_type", mode="before")
    @classmethod
    def _refuse_clustering(cls, eval_type: Any) -> Any:
        if str(eval_type).lower() == "clustering":
            raise ValueError("clustering is not supported; use binary, multi or regression")
        return eval_type

    @field_validator("metrics")
    @classmethod
    def _spell_metrics(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        names = tuple(_ALIASES.get(name.lower(), name.lower()) for name in given)
        if eval_type := info.data.get("eval_type"):
            for name in names:
                if name not in _METRICS[eval_type]:
                    known = ", ".join(_METRICS[eval_type])
                    raise ValueError(f"the metric {name} is not supported for {eval_type}; choose from {known}")
        return names

    @property
    def wanted(self) -> frozenset[str]:
        """As in FATE, precision and recall come together."""
        names, pair = frozenset(self.metrics or _METRICS[self.eval_type]), {"precision", "recall"}
        return names | pair if names & pair else names


MODULE = Module(
    name="Evaluation",
    summary="Scores predictions against their labels: AUC, KS and curves, accuracy, or regression errors.",
    parameters=EvaluationParameters,
    roles={"guest": "fedflow.components.evaluation.task:run", "host": "fedflow.components.evaluation.task:run"},
    inputs=("data",),
    many_sources=True,
    when_predicting="if_listed",
    metrics=tuple(name for name in (*_METRICS["binary"], *_METRICS["regression"]) if name not in _CHARTS),
)
