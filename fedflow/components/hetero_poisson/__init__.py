"""HeteroPoisson: a regression of counts over the columns of a guest and one host."""

from typing import Literal

from pydantic import Field

from fedflow.components.training.messages import trains
from fedflow.components.vertical.declaration import vertical_module
from fedflow.components.vertical.messages import (
    descent_messages,
    introduction_messages,
    opened_share_messages,
    product_messages,
)
from fedflow.components.vertical.parameters import VerticalParameters, has_one_host, review
from fedflow.spec.errors import Remark
from fedflow.spec.module import Review, Usage


class HeteroPoissonParameters(VerticalParameters):
    optimizer: Literal["sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd"] = Field(
        "rmsprop", description="How a gradient becomes a step."
    )
    max_iter: int = Field(20, ge=1, description="The largest number of epochs.")
    exposure_colname: str | None = Field(
        None, description="The guest's column of exposures. As in FATE, they are all 1 if it has no such column."
    )


def _review(usage: Usage) -> Review:
    found = review(usage)
    if has_one_host(usage):
        return found
    return Review((*found.faults, Remark("", "HeteroPoisson takes exactly one host")), found.notes)


_MESSAGES = (
    *descent_messages(classifies=False),
    *introduction_messages(trains),
    *product_messages(trains, one_way="; in each step"),
    *opened_share_messages(
        to_guest="in each step, its own gradient, and the sums of the means and of the host's scores times the label",
        to_host="in each step, its own gradient",
        when=trains,
    ),
)


MODULE = vertical_module(
    name="HeteroPoisson",
    summary="Trains and applies a Poisson regression on the guest's counts and both parties' columns.",
    parameters=HeteroPoissonParameters,
    task="fedflow.components.hetero_poisson.task:run",
    messages=_MESSAGES,
    review=_review,
)
