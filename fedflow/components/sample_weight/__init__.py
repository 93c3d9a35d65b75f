"""SampleWeight: gives each row the weight that training counts it with."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, NamedColumn, NullMeansDefault, Parameters


class SampleWeightParameters(Parameters, NullMeansDefault):
    class_weight: Annotated[Literal["balanced"] | dict[str, NonNegativeFloat] | None, LOWER_CASE] = Field(
        None,
        description="Weights by label; a label that is not listed weighs 1. "
        "With balanced, every class gets the same total, and the mean weight is 1.",
    )
    sample_weight_name: str = Field("", description="The feature that holds the weights. It stops being a feature.")
    normalize: bool = Field(False, description="Whether the weights of sample_weight_name are divided by their mean.")

    def weighs(self) -> bool | None:
        return True if self.sample_weight_name or self.class_weight else None

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        if self.sample_weight_name:
            yield NamedColumn("sample_weight_name", self.sample_weight_name, "here" if alone else "at some party")

    def notes(self) -> Iterator[Remark]:
        if self.sample_weight_name and self.class_weight:
            yield Remark("class_weight", "as in FATE, it is not used when sample_weight_name is given")
        if self.normalize and not self.sample_weight_name:
            yield Remark("normalize", "as in FATE, it applies only to the weights of sample_weight_name")


MODULE = Module(
    name="SampleWeight",
    summary="Adds the column `weight`, from the labels or from a feature. With neither, the table passes unchanged. "
    "Given a model, it uses the model's feature or class weights, if the table has that feature or a label.",
    parameters=SampleWeightParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.sample_weight.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    when_predicting="bypass",
)
