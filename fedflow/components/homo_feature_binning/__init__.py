"""HomoFeatureBinning: the same quantile bins for parties that hold the same columns about different rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, field_validator

from fedflow.components.binning.parameters import BinningParameters, Names, TransformParam
from fedflow.components.columns import NAMES_FOUND, Indexes
from fedflow.components.training.messages import secure_sum_messages
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Message, Module, Review, Usage, unsupported

_NO_CATEGORIES = unsupported("a bin for each value", "encode the column with HomoOneHotEncoder")


class HomoFeatureBinningParameters(BinningParameters):
    method: Annotated[Literal["virtual_summary", "recursive_query"], LOWER_CASE] = Field(
        "virtual_summary", description="FATE's two ways to estimate the quantiles. One search serves both, with a note."
    )
    sample_bins: int = Field(100, ge=1, description="Tunes FATE's estimate. The search serves it, with a note.")
    max_iter: int = Field(100, ge=1, le=100, description="Tunes FATE's estimate. The search serves it, with a note.")
    category_indexes: Annotated[Indexes, _NO_CATEGORIES] = Field((), description="Must be empty.")
    category_names: Annotated[Names, _NO_CATEGORIES] = Field((), description="Must be empty.")
    local_only: Annotated[bool, unsupported("local_only", "use HeteroFeatureBinning to bin at one party")] = Field(
        False, description="Must be false."
    )
    adjustment_factor: float = Field(0.5, gt=0, le=1, description="Not used, as in FATE: there is no WOE.")
    skip_static: bool = Field(False, description="Not used, as in FATE: there is no IV or WOE to skip.")

    @field_validator("transform_param")
    @classmethod
    def _no_woe(cls, given: TransformParam) -> TransformParam:
        if given.transform_type == "woe":
            raise ValueError("transform_type woe is not supported for horizontal bins; use bin_num")
        return given

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        for name in ("method", "sample_bins", "max_iter"):
            if name in self.model_fields_set:
                yield Remark(name, "quantiles are always found to within `error`, by at most 65 secure sums of counts")
        for name in ("adjustment_factor", "skip_static"):
            if name in self.model_fields_set:
                yield Remark(name, "horizontal bins have no IV or WOE, so this has no effect")


def _fits(usage: Usage) -> bool:
    return not usage.has_model


def _review(usage: Usage) -> Review:
    if usage.has_model:
        return Review()
    roles = [member.role for member in usage.parameters]
    if roles.count("guest") != 1 or "host" not in roles:
        return Review(faults=(Remark("", "finding the bins needs one guest and at least one host"),))
    if not all(given.bin_indexes or given.bin_names for given in usage.parameters.values()):
        return Review(faults=(Remark("bin_indexes", "it and bin_names choose no feature; list some, or set -1"),))
    if len({member.party for member in usage.parameters}) == 2:
        return Review(notes=(Remark("", "with only two parties, each can work out the other's counts from the sums"),))
    return Review()


MODULE = Module(
    name="HomoFeatureBinning",
    summary="Bins columns at the quantiles of all parties' rows together, with a bin of their own for missing values. "
    "Given a model, it repeats that model's bins, whatever its own parameters are, and sends nothing.",
    parameters=HomoFeatureBinningParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.homo_feature_binning.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    summary_has_cells=True,
    keeps_columns=True,
    messages=(
        replace(NAMES_FOUND, when=_fits),
        Message("columns", "guest", "host", "the names of the columns that the guest bins", _fits, lambda _: 1),
        *(replace(message, when=_fits) for message in secure_sum_messages("counts of values up to trial points")),
    ),
    agreed=("bin_num", "error"),
    review=_review,
)
