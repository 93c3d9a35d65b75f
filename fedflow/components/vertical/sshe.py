"""The parameters and messages that FATE's SSHE modules add to a vertical model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from fedflow.components.training.messages import trains
from fedflow.components.training.parameters import AGREED
from fedflow.components.vertical.messages import (
    CROSS_PRODUCT_MESSAGES,
    descent_messages,
    introduction_messages,
    opened_share_messages,
    product_messages,
)
from fedflow.components.vertical.parameters import VerticalParameters, has_one_host, review
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Message, Review, Usage

SSHE_AGREED = (*AGREED, "reveal_strategy", "reveal_every_iter")
_OPEN = (
    "each member sees its own gradient, as in FATE; in each step the guest also learns the sum over the batch of the "
    "hosts' scores times the label"
)


class SSHEParameters(VerticalParameters):
    reveal_strategy: Annotated[Literal["respectively", "encrypted_reveal_in_host"], LOWER_CASE] = Field(
        "respectively", description="Whether each member learns its own weights, or nobody learns the host's."
    )
    reveal_every_iter: bool = Field(False, description="Whether members see their weights during the training too.")
    use_mix_rand: bool = Field(True, description="Whether FATE may reuse masks. The module never does, with a note.")

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        if "use_mix_rand" in self.model_fields_set:
            yield Remark("use_mix_rand", "every mask is drawn anew from the operating system")


def review_sshe(usage: Usage) -> Review:
    found, given = review(usage), usage.agreed
    if not trains(usage):
        return found
    faults, notes = list(found.faults), list(found.notes)
    if given.reveal_every_iter:
        notes.append(Remark("reveal_every_iter", _OPEN))
        if given.reveal_strategy != "respectively":
            faults.append(Remark("reveal_strategy", "hiding the host's weights needs reveal_every_iter to be false"))
        return Review(tuple(faults), tuple(notes))
    needs_weights = {
        "optimizer": given.optimizer not in ("sgd", "nesterov_momentum_sgd") and given.optimizer,
        "penalty": given.penalty == "L1" and "L1",
        "validation_freqs": given.validation.validation_freqs and "validation during training",
        "reveal_every_iter": not has_one_host(usage) and "training with several hosts",
    }
    faults += [
        Remark(name, f"{what} needs reveal_every_iter to be true") for name, what in needs_weights.items() if what
    ]
    if given.callback_param.asks_to_keep:
        notes.append(Remark("callback_param.callbacks", "without reveal_every_iter, only the final model is kept"))
    return Review(tuple(faults), tuple(notes))


def _hides(usage: Usage) -> bool:
    return trains(usage) and not usage.agreed.reveal_every_iter


def _reveals(usage: Usage) -> bool:
    return trains(usage) and usage.agreed.reveal_every_iter


def sshe_messages(*, classifies: bool) -> tuple[Message, ...]:
    """An input model may hold the host's weights split, and scoring with it needs keys and products."""
    return (
        *descent_messages(classifies=classifies),
        *introduction_messages(lambda usage: trains(usage) or has_one_host(usage)),
        *(replace(message, when=_reveals) for message in CROSS_PRODUCT_MESSAGES),
        *product_messages(has_one_host),
        *opened_share_messages(
            to_guest="in each epoch, the loss and, for weight_diff, how far the weights moved; at the end, its weights",
            to_host="at the end, its own weights, unless reveal_strategy hides them",
            when=_hides,
        ),
    )
