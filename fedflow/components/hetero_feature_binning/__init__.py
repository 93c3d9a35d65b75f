"""HeteroFeatureBinning: bins each party's own columns, and rates them against the guest's label."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, field_validator, model_validator

from fedflow.components.binning.parameters import BinningParameters
from fedflow.components.columns import NAMES_FOUND
from fedflow.components.training.parameters import EncryptParam
from fedflow.components.vertical.messages import ALIGNMENT_MESSAGES
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Message, Module, NullMeansDefault, ParameterGroup, Review, Usage

# Cuts between smaller bins would show a host where the labels of single rows change.
HOST_BIN_ROWS = 10


def _rising(points: tuple[float, ...]) -> tuple[float, ...]:
    if not points or any(low >= high for low, high in pairwise(points)):
        raise ValueError("must list the upper end of each bin, in rising order")
    return points


SplitPoints = Annotated[tuple[float, ...], AfterValidator(_rising)]


class OptimalBinningParam(NullMeansDefault):
    metric_method: Literal["iv", "gini", "chi_square", "ks"] = Field("iv", description="What the bins are best by.")
    min_bin_pct: float = Field(0.05, ge=0, le=1, description="The smallest share of the rows in a bin.")
    max_bin_pct: float = Field(1.0, ge=0, le=1, description="The largest share of the rows in a bin, where possible.")
    init_bin_nums: int = Field(1000, ge=1, le=10_000, description="The number of small bins to start from.")
    init_bucket_method: Annotated[Literal["quantile", "bucket"], LOWER_CASE] = Field(
        "quantile", description="How the small bins are cut."
    )
    mixture: bool = Field(True, description="Whether every bin must hold both classes.")
    max_bin: None = Field(None, description="Must be null: bin_num sets it.")
    adjustment_factor: None = Field(None, description="Must be null: the component's adjustment_factor sets it.")

    @field_validator("metric_method", mode="before")
    @classmethod
    def _either_spelling(cls, given: Any) -> Any:
        return given.lower().replace("-", "_") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.min_bin_pct > self.max_bin_pct:
            raise ValueError("min_bin_pct must not be above max_bin_pct")
        return self


class Merging(ParameterGroup):
    """How a member wants its bins joined. Only the guest can do that, so a host sends this."""

    bin_num: int = Field(ge=1)
    optimal: OptimalBinningParam | None
    monotonic: bool


class HeteroFeatureBinningParameters(BinningParameters):
    method: Annotated[Literal["quantile", "bucket", "optimal"], LOWER_CASE] = Field(
        "quantile", description="Bins of equal size, of equal width, or those that best separate two classes."
    )
    optimal_binning_param: OptimalBinningParam = Field(
        default_factory=OptimalBinningParam, description="Used only with the method optimal."
    )
    monotonic: bool = Field(
        False, description="Join bins until the WOE only rises or only falls. It needs two classes. Not in FATE."
    )
    split_points_by_index: dict[NonNegativeInt, SplitPoints] | None = Field(
        None, description="As split_points_by_col_name, by the feature's position."
    )
    split_points_by_col_name: dict[str, SplitPoints] | None = Field(
        None, description="The upper end of each bin, by feature. The last bin also takes all larger values."
    )
    encrypt_param: EncryptParam = Field(default_factory=EncryptParam, description="FATE's cipher; see the note.")

    @model_validator(mode="after")
    def _label_is_used_where_needed(self) -> Self:
        if self.skip_static and (self.merging or self.transform_param.transform_type == "woe"):
            raise ValueError("the method optimal, monotonic and woe need the label; set skip_static to false")
        return self

    @property
    def is_joint(self) -> bool:
        return not (self.skip_static or self.local_only)

    @property
    def merging(self) -> Merging | None:
        optimal = self.optimal_binning_param if self.method == "optimal" else None
        wanted = optimal or self.monotonic
        return Merging(bin_num=self.bin_num, optimal=optimal, monotonic=self.monotonic) if wanted else None

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        if "encrypt_param" in self.model_fields_set:
            yield Remark("encrypt_param", "labels are always encrypted with a 2048-bit Okamoto-Uchiyama key")


def _is_joint(usage: Usage) -> bool:
    both = {member.role for member in usage.parameters} == {"guest", "host"}
    return both and not usage.has_model and usage.agreed.is_joint


def _review(usage: Usage) -> Review:
    hosts = [own for member, own in usage.parameters.items() if member.role == "host" and not usage.has_model]
    if any(own.transform_param.transform_type == "woe" for own in hosts):
        fault = "a host cannot use woe, which would show it the labels of its bins; set woe for the guest only"
        return Review(faults=(Remark("transform_param.transform_type", fault),))
    if not _is_joint(usage) and any(own.merging for own in hosts):
        note = "a host's bins cannot be optimal or monotonic without the guest's label, so it cuts bin_num plain ones"
        return Review(notes=(Remark("", note),))
    return Review()


def _once(_: Usage) -> int:
    return 1


MODULE = Module(
    name="HeteroFeatureBinning",
    summary="Bins each party's columns, with a bin of their own for missing values, and gives the guest each column's "
    "IV and WOE. Given a model, it repeats that model's bins, whatever its own parameters are, and sends nothing.",
    parameters=HeteroFeatureBinningParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.hetero_feature_binning.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    keeps_columns=True,
    members_may_skip=True,
    messages=(
        replace(NAMES_FOUND, when=lambda usage: not usage.has_model),
        *(replace(message, when=_is_joint) for message in ALIGNMENT_MESSAGES),
        Message("label_key", "guest", "host", "a fresh public key, and the number of classes", _is_joint, _once),
        Message("encrypted_labels", "guest", "host", "ciphertext under the guest's key", _is_joint),
        Message(
            "bin_counts",
            "host",
            "guest",
            "the rows of each class in each bin, by the column's position, and how the host wants bins joined",
            _is_joint,
            _once,
        ),
        Message(
            "kept_splits",
            "guest",
            "host",
            "for optimal or monotonic bins, which of the host's split points best separate the classes",
            _is_joint,
            _once,
        ),
    ),
    agreed=("local_only", "skip_static"),
    review=_review,
)
