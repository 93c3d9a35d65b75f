"""SecureAddExample: the smallest job that uses cryptography between parties. It needs no table."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from fedflow.components.training.messages import secure_sum_messages
from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, NullMeansDefault, Parameters


class SecureAddParameters(NullMeansDefault, Parameters):
    data_num: int = Field(1000, ge=1, le=10**6, description="How many ones each member adds.")
    seed: int | None = Field(None, description="Has no effect: masks come from the operating system's randomness.")
    partition: int = Field(1, ge=1, description="Has no effect: it tunes FATE's engine.")

    def notes(self) -> Iterator[Remark]:
        if self.seed is not None:
            yield Remark("seed", "is not used, because a mask made from a seed could be guessed")
        if self.partition != 1:
            yield Remark("partition", "tunes FATE's engine, and has no effect on fedflow's")


MODULE = Module(
    name="SecureAddExample",
    summary="Adds up a vector of ones from each member under pairwise masks, to check an installation.",
    parameters=SecureAddParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.secure_add.task:run"),
    required_roles=("guest", "host"),
    needs_input=False,
    data_outputs=0,
    metrics=("secure_sum",),
    messages=tuple(
        replace(message, when=None, times=lambda _: 1) for message in secure_sum_messages("vectors of ones")
    ),
    agreed=("data_num",),
)
