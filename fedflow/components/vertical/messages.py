"""The messages of vertical linear models, for a module's declaration."""

from collections.abc import Callable

from fedflow.components.training.messages import RESUME_MESSAGES, trains
from fedflow.spec.module import Message, Usage


def _among_all(
    kind: str, reveals: str, when: Callable[[Usage], bool] | None = None, *, summed: bool = False
) -> tuple[Message, ...]:
    return (
        Message(kind, "guest", "host", reveals, when, summed=summed),
        Message(kind, "host", "guest", reveals, when, summed=summed),
        Message(kind, "host", "host", reveals, when, summed=summed),
    )


def _has_one_host(usage: Usage) -> bool:
    return sum(member.role == "host" for member in usage.parameters) == 1


def _scores(reveals: str, when: Callable[[Usage], bool]) -> Message:
    """Each input table is scored once."""
    return Message("scores", "host", "guest", reveals, when, lambda usage: len(usage.inputs), summed=True)


_STEP = "in each step, the other members' summed part of the receiver's gradient"
_EPOCH = "in each epoch, the hosts' summed part of the loss and, for weight_diff, how far their weights moved"

MESSAGES = (
    *_among_all("rows_offer", "which inputs the sender has, and one blinded digest of the ids in each"),
    *_among_all("rows_answer", "whether both have the same ids in the same order"),
    *_among_all("introduction", "the sender's number of columns, and fresh public keys", trains),
    *RESUME_MESSAGES,
    *_among_all("encrypted_rows", "ciphertext under the sender's key; sent by the one with fewer columns", trains),
    *_among_all("rows_taken", "that the sender is ready for more encrypted rows", trains),
    *_among_all(
        "masked_products", "masked cross products, with the masks as ciphertext under the sender's key", trains
    ),
    *_among_all("gradient_part", _STEP, trains, summed=True),
    Message("progress", "host", "guest", _EPOCH, trains, summed=True),
    Message("verdict", "guest", "host", "in each epoch, whether training has converged or saves a checkpoint", trains),
    Message("score_key", "host", "host", "a fresh public key"),
    _scores("the host's part of each row's score, in the clear", _has_one_host),
    _scores("masked parts of each row's score; the hosts' sum is in the clear", lambda usage: not _has_one_host(usage)),
)
