"""The parameters that FATE's vertical linear models have beyond those of every linear model."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from fedflow.components.training.parameters import LinearParameters, LogisticParameters, SqnParam
from fedflow.components.training.review import review_training
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, NullMeansDefault, Review, Usage

_BATCHES = "the rows are shuffled once and the batches kept, because fresh batches would reveal the residuals"
_CIPHER = "each member uses its own 2048-bit Paillier key, and new randomness for every ciphertext"
_SERVED = {
    "shuffle": _BATCHES,
    "batch_strategy": _BATCHES,
    "masked_rate": _BATCHES,
    "encrypt_param": _CIPHER,
    "encrypted_mode_calculator_param": _CIPHER,
    "floating_point_precision": "values are kept to 23 bits of their column's largest",
}


class EncryptedModeCalculatorParam(NullMeansDefault):
    mode: str = Field("strict", description="How FATE reuses randomness. The module never does, with a note.")
    re_encrypted_rate: float = Field(1, description="Used only with FATE's balance modes.")


class VerticalParameters(LinearParameters):
    batch_size: int = Field(
        -1, description="Rows in a batch, or -1 for all. Raised to four for each column of the widest member."
    )
    shuffle: bool = Field(True, description="Rows are always shuffled once, with a note.")
    batch_strategy: Annotated[Literal["full", "random"], LOWER_CASE] = Field(
        "full", description="Every epoch always visits the same batches, with a note."
    )
    masked_rate: float = Field(5, description="How FATE pads a batch to hide it. Served by fixed batches, with a note.")
    encrypted_mode_calculator_param: EncryptedModeCalculatorParam = Field(
        default_factory=EncryptedModeCalculatorParam, description="FATE's shortcuts in encryption."
    )
    sqn_param: SqnParam = Field(default_factory=SqnParam, description="Used only with the sqn optimizer.")

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        yield from (Remark(name, note) for name, note in _SERVED.items() if name in self.model_fields_set)
        if self.batch_size != -1:
            yield Remark("batch_size", "is raised if it is below four rows for each column of the widest member")
        if self.cv_param.need_cv and self.cv_param.n_splits > 2:
            yield Remark("cv_param.n_splits", "each fold needs four rows for each column of the widest member")


class CalibratedParameters(LogisticParameters, VerticalParameters):
    calibrate: bool = Field(
        False, description="For the guest: fit the final scores to its labels, so that they are probabilities."
    )


def review(usage: Usage) -> Review:
    found = review_training(usage)
    faults, notes = list(found.faults), list(found.notes)
    if sum(member.role == "guest" for member in usage.parameters) > 1:
        faults.append(Remark("", "a vertical model has one guest, who holds the label; make the other parties hosts"))
    if usage.weighted and not has_one_host(usage):
        faults.append(Remark("", "sample weights need a single host; train with one, or without SampleWeight"))
    asking = {member.role for member, given in usage.parameters.items() if getattr(given, "calibrate", False)}
    if asking == {"host"}:
        notes.append(Remark("calibrate", "only the guest can calibrate; set it there"))
    return Review(tuple(faults), tuple(notes))


def has_one_host(usage: Usage) -> bool:
    return sum(member.role == "host" for member in usage.parameters) == 1
