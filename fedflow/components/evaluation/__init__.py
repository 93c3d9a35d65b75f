"""Evaluation: scores a model's predictions against the labels beside them. It sends nothing."""

from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from fedflow.components.evaluation.names import ALL_SCORES, CHARTS, SCORES, Objective, spell
from fedflow.spec.module import LOWER_CASE, Module, NullMeansDefault, Parameters, unsupported

_ON_REQUEST = {"psi", "quantile_pr"}


class EvaluationParameters(NullMeansDefault, Parameters):
    eval_type: Annotated[Objective, LOWER_CASE] = Field("binary", description="The kind of prediction.")
    pos_label: int | float | str = Field(1, description="The class that counts as positive, when eval_type is binary.")
    metrics: tuple[str, ...] = Field((), description="What to report. By default, all but psi and quantile_pr.")
    unfold_multi_result: bool = Field(
        False, description="With multi, whether to also score each class against the rest."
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
        names = tuple(map(spell, given))
        if eval_type := info.data.get("eval_type"):
            known = (*SCORES[eval_type], *CHARTS[eval_type])
            for name in names:
                if name not in known:
                    raise ValueError(
                        f"the metric {name} is not supported for {eval_type}; choose from {', '.join(known)}"
                    )
        return names

    def wanted(self, eval_type: Objective) -> frozenset[str]:
        """As in FATE, precision and recall come together, and an unfolded class gets every binary metric."""
        listed = self.metrics if eval_type == self.eval_type else ()
        names = frozenset(listed or {*SCORES[eval_type], *CHARTS[eval_type]} - _ON_REQUEST)
        pair = {"precision", "recall"}
        return names | pair if names & pair else names


MODULE = Module(
    name="Evaluation",
    summary="Scores predictions against their labels: AUC, KS and curves, accuracy, or regression errors.",
    parameters=EvaluationParameters,
    roles={"guest": "fedflow.components.evaluation.task:run", "host": "fedflow.components.evaluation.task:run"},
    inputs=("data",),
    many_sources=True,
    when_predicting="if_listed",
    metrics=(*ALL_SCORES, "psi"),
)
