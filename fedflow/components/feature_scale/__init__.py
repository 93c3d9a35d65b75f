"""FeatureScale: brings each party's own columns to a common scale."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from fedflow.components.columns import NAMES_FOUND
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, NamedColumn, NullMeansDefault, Parameters

Limit = float | tuple[float, ...] | None


class FeatureScaleParameters(Parameters, NullMeansDefault):
    method: Annotated[Literal["standard_scale", "min_max_scale", "none"], LOWER_CASE] = Field(
        "standard_scale",
        description="standard_scale gives (x - mean) / std, and min_max_scale a value from 0 to 1. "
        "With null or none, nothing is scaled.",
    )
    mode: Annotated[Literal["normal", "cap"], LOWER_CASE] = Field(
        "normal", description="Whether feat_lower and feat_upper are values (normal) or quantiles from 0 to 1 (cap)."
    )
    feat_lower: Limit = Field(None, description="Smaller values are raised to this first. One, or one per feature.")
    feat_upper: Limit = Field(None, description="Larger values are lowered to this first. One, or one per feature.")
    scale_col_indexes: tuple[NonNegativeInt, ...] | None = Field(
        None,
        description="Positions of features to scale, from 0, beside those in scale_names. "
        "All features are scaled if it is -1, or if neither parameter is given.",
    )
    scale_names: tuple[str, ...] = Field((), description="Features to scale. Some party must have each one.")
    with_mean: bool = Field(True, description="Whether standard_scale subtracts the mean.")
    with_std: bool = Field(True, description="Whether standard_scale divides by the standard deviation.")

    @model_validator(mode="before")
    @classmethod
    def _null_method_is_none(cls, given: Any) -> Any:
        return {**given, "method": "none"} if isinstance(given, dict) and given.get("method", "") is None else given

    @field_validator("scale_col_indexes", mode="before")
    @classmethod
    def _minus_one_is_all(cls, given: Any) -> Any:
        return None if given == -1 else given

    @model_validator(mode="after")
    def _limits_make_sense(self) -> Self:
        lower, upper = _listed(self.feat_lower), _listed(self.feat_upper)
        if self.mode == "cap" and not all(0 <= limit <= 1 for limit in lower + upper):
            raise ValueError("in mode cap, feat_lower and feat_upper are quantiles and must lie from 0 to 1")
        if isinstance(self.feat_lower, tuple) and isinstance(self.feat_upper, tuple):
            crossed = any(low > high for low, high in zip(lower, upper, strict=False))
        else:
            crossed = any(low > high for low in lower for high in upper)
        if crossed:
            raise ValueError("feat_lower must not be above feat_upper")
        return self

    @property
    def scales_all(self) -> bool:
        is_minus_one = "scale_col_indexes" in self.model_fields_set
        return self.scale_col_indexes is None and (is_minus_one or not self.scale_names)

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        return (NamedColumn("scale_names", name, "at some party") for name in self.scale_names)

    def notes(self) -> Iterator[Remark]:
        if self.method == "none":
            yield Remark("method", "no method is given, so the table passes unchanged")
        elif self.scale_names and self.scales_all:
            yield Remark("scale_names", "all features are scaled, because scale_col_indexes is -1")
        elif self.scale_names and self.scale_col_indexes is None:
            yield Remark("scale_names", "only these are scaled; FATE scales all, as scale_col_indexes: -1 does here")


def _listed(limit: Limit) -> tuple[float, ...]:
    if limit is None:
        return ()
    return limit if isinstance(limit, tuple) else (limit,)


MODULE = Module(
    name="FeatureScale",
    summary="Standardises features, or maps them to the range from 0 to 1. Missing values stay missing. "
    "Given a model, it clips to the training range and repeats the model's scaling, whatever its own parameters are.",
    parameters=FeatureScaleParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.feature_scale.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    keeps_columns=True,
    members_may_skip=True,
    messages=(NAMES_FOUND,),
)
