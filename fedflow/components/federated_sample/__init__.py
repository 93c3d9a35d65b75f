"""FederatedSample: draws fewer rows, or more."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from fedflow.components.sampling import choice_messages
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, NullMeansDefault, Parameters, Review, Usage

MAX_GROWTH = 1_000  # how many times as many rows a sample may have as its input
Fraction = Annotated[float, Field(ge=0, le=MAX_GROWTH)]


class SampleParameters(Parameters, NullMeansDefault):
    mode: Annotated[Literal["random", "stratified", "exact_by_weight"], LOWER_CASE] = Field(
        "random",
        description="Draw from all rows, or from each label's. With exact_by_weight nothing is drawn: "
        "a row is repeated as often as its weight, rounded up.",
    )
    method: Annotated[Literal["downsample", "upsample"], LOWER_CASE] = Field(
        "downsample", description="Whether rows are drawn without replacement, or with it."
    )
    fractions: Fraction | tuple[tuple[int | float | str, Fraction], ...] | None = Field(
        None, description="The sample's size over the input's. For stratified, a [label, fraction] pair for each label."
    )
    random_state: NonNegativeInt | None = Field(None, description="Repeats a sample. By default, the job's seed.")
    task_type: Annotated[Literal["hetero", "homo"], LOWER_CASE] = Field(
        "hetero", description="With hetero the guest's parameters decide for all. With homo each party draws its own."
    )

    @model_validator(mode="after")
    def _fractions_suit_the_method(self) -> Self:
        if self.fractions is None or self.mode == "exact_by_weight":
            return self
        rates = [rate for _, rate in self.fractions] if isinstance(self.fractions, tuple) else [self.fractions]
        if self.method == "downsample" and any(rate > 1 for rate in rates):
            raise ValueError("fractions above 1 need the method upsample")
        if self.method == "upsample" and 0 in rates:
            raise ValueError("to upsample, fractions must be above 0")
        return self


def _is_vertical(usage: Usage) -> bool:
    return bool(usage.agreed.task_type == "hetero")


def _review(usage: Usage) -> Review:
    faults, notes = [], []
    for member, given in usage.parameters.items():
        if _is_vertical(usage) and member.role != "guest":
            continue
        if given.mode == "random" and not isinstance(given.fractions, float):
            faults.append(Remark("fractions", "the mode random needs one number, such as 0.5"))
        elif given.mode == "stratified" and not (isinstance(given.fractions, tuple) and given.fractions):
            faults.append(Remark("fractions", "the mode stratified needs pairs, such as [[0, 0.5], [1, 1.0]]"))
        elif given.mode == "exact_by_weight" and given.fractions is not None:
            notes.append(Remark("fractions", "not used: with exact_by_weight the weights decide"))
        if _is_vertical(usage) and len(usage.parameters) > 1:
            if given.mode == "exact_by_weight":
                notes.append(Remark("mode", "hosts learn each row's weight, rounded up; class weights show its label"))
            elif isinstance(given.fractions, tuple) and len({rate for _, rate in given.fractions}) > 1:
                notes.append(Remark("fractions", "hosts see how often each row is drawn, which hints at its label"))
    return Review(tuple(dict.fromkeys(faults)), tuple(dict.fromkeys(notes)))


MODULE = Module(
    name="FederatedSample",
    summary="Samples rows at random, by label or by weight. If a row is repeated, all rows get numbers for ids.",
    parameters=SampleParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.federated_sample.task:run"),
    required_roles=("guest",),
    inputs=("data",),
    when_predicting="bypass",
    messages=choice_messages(
        "how often each row is in the sample; by label or weight, this tells of the row's label or weight", _is_vertical
    ),
    agreed=("task_type",),
    review=_review,
    keeps_columns=True,
)
