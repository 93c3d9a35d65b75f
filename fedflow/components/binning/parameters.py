"""The parameters that vertical and horizontal binning share. It imports no numerical code."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from fedflow.components.columns import Indexes
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, ParameterGroup, Parameters

Names = tuple[str, ...] | None


class TransformParam(ParameterGroup):
    transform_cols: Indexes = Field(-1, description="Positions of the binned features to replace; -1 for all.")
    transform_names: Names = Field((), description="Further binned features to replace.")
    transform_type: Annotated[Literal["bin_num", "woe"] | None, LOWER_CASE] = Field(
        "bin_num", description="What replaces a value: its bin's number, or its bin's WOE. With null, nothing does."
    )


class BinningParameters(Parameters):
    bin_num: int = Field(10, ge=1, le=100_000, description="The most bins of a column, beside that for missing values.")
    bin_indexes: Indexes = Field(-1, description="Positions of the features to bin, from 0; -1 for all.")
    bin_names: Names = Field((), description="Further features to bin.")
    category_indexes: Indexes = Field((), description="Positions of features with a bin for each value; -1 for all.")
    category_names: Names = Field((), description="Further features with a bin for each value.")
    transform_param: TransformParam = Field(default_factory=TransformParam, description="What the output holds.")
    adjustment_factor: float = Field(
        0.5, gt=0, le=1, description="Added to both counts of a bin that lacks one class, to keep its WOE finite."
    )
    error: float = Field(1e-4, ge=0, lt=1, description="How far a quantile's rank may be off, as a share of the rows.")
    compress_thres: int = Field(10_000, ge=1, description="Tunes FATE's quantile sketch. None is used, with a note.")
    head_size: int = Field(10_000, ge=1, description="Tunes FATE's quantile sketch. None is used, with a note.")
    skip_static: bool = Field(False, description="Only bin: use no label, and give no IV or WOE.")
    local_only: bool = Field(False, description="Give IV and WOE for the guest's columns only.")

    @model_validator(mode="before")
    @classmethod
    def _null_positions_are_none(cls, given: Any) -> Any:
        """Any other null stands for the default."""
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k == "bin_indexes" or k not in cls.model_fields}

    def notes(self) -> Iterator[Remark]:
        for name in ("compress_thres", "head_size"):
            if name in self.model_fields_set:
                yield Remark(name, "quantiles are found without a sketch, so there is nothing to tune")
        if self.bin_names and self.bin_indexes == -1:
            yield Remark("bin_names", "all features are binned, because bin_indexes is -1; set it to [] for only these")
        if self.transform_param.transform_names and self.transform_param.transform_cols == -1:
            note = "all binned features are replaced, because transform_cols is -1; set it to [] for only these"
            yield Remark("transform_param.transform_names", note)
