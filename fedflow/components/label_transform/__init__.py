"""LabelTransform: renames labels for training, and names them back in predictions."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, NullMeansDefault, Parameters


class LabelTransformParameters(Parameters, NullMeansDefault):
    label_encoder: dict[str, int | float | str] = Field(
        {},
        description="The new value of each label; one that is not listed stays. "
        "By default the labels, in rising order, become 0, 1, 2 and so on.",
    )
    label_list: tuple[int | float | str, ...] = Field(
        (), description="The keys of label_encoder, with their types. Not needed: the table's label has a type."
    )

    @model_validator(mode="after")
    def _lists_the_keys(self) -> Self:
        if self.label_encoder and self.label_list and len(self.label_list) != len(self.label_encoder):
            raise ValueError("label_list must have one entry for each key of label_encoder")
        return self

    def notes(self) -> Iterator[Remark]:
        if self.label_list and not self.label_encoder:
            yield Remark("label_list", "as in FATE, it is not used without label_encoder")
        if len(set(self.label_encoder.values())) < len(self.label_encoder):
            yield Remark("label_encoder", "labels that share a new value are all mapped back to the highest of them")


MODULE = Module(
    name="LabelTransform",
    summary="Gives labels new values. Given a model, it repeats that on a table, or undoes it on predictions.",
    parameters=LabelTransformParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.label_transform.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    keeps_columns=True,
)
