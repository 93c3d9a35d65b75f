"""The messages of vertical linear models, for a module's declaration."""

from collections.abc import Callable

from fedflow.components.training.messages import AT_MOST, AT_MOST_PER_CLASS, VERTICAL_MESSAGES, scorings, trains
from fedflow.components.vertical.parameters import has_one_host
from fedflow.spec.module import Message, Usage

_When = Callable[[Usage], bool]


def _among_all(kind: str, reveals: str, when: _When | None = None, *, summed: bool = False) -> tuple[Message, ...]:
    return (
        Message(kind, "guest", "host", reveals, when, summed=summed),
        Message(kind, "host", "guest", reveals, when, summed=summed),
        Message(kind, "host", "host", reveals, when, summed=summed),
    )


_STEP = "in each step, the other members' summed part of the receiver's gradient"
_EPOCH = "in each epoch, the hosts' summed part of the loss and, for weight_diff, how far their weights moved"

ALIGNMENT_MESSAGES = (
    *_among_all("rows_offer", "which inputs the sender has, and one blinded digest of the ids in each"),
    *_among_all("rows_answer", "whether both have the same ids in the same order"),
)
CROSS_PRODUCT_MESSAGES = (
    *_among_all("encrypted_rows", "ciphertext under the sender's key; sent by the one with fewer columns", trains),
    *_among_all("rows_taken", "that the sender is ready for more encrypted rows", trains),
    *_among_all(
        "masked_products", "masked cross products, with the masks as ciphertext under the sender's key", trains
    ),
    *_among_all("gradient_part", _STEP, trains, summed=True),
)


def introduction_messages(when: _When) -> tuple[Message, ...]:
    reveals = "the sender's number of columns, whether it has sample weights, and fresh public keys"
    return _among_all("introduction", reveals, when)


def product_messages(when: _When, *, one_way: str = "") -> tuple[Message, ...]:
    """With `one_way`, which says when they are sent, only the guest encrypts."""
    sealed, masked = f"ciphertext under the sender's key{one_way}", f"masked sums of products{one_way}"
    ahead = (Message("factor", "guest", "host", sealed, when), Message("product_share", "host", "guest", masked, when))
    back = (Message("factor", "host", "guest", sealed, when), Message("product_share", "guest", "host", masked, when))
    return ahead if one_way else (*ahead, *back)


def opened_share_messages(*, to_guest: str, to_host: str, when: _When) -> tuple[Message, ...]:
    return (
        Message("opened_share", "host", "guest", to_guest, when),
        Message("opened_share", "guest", "host", to_host, when),
    )


def descent_messages(*, classifies: bool) -> tuple[Message, ...]:
    """Those that do not depend on how the gradient is computed."""
    ending = AT_MOST_PER_CLASS if classifies else AT_MOST

    def scores(reveals: str, when: _When) -> Message:
        return Message("scores", "host", "guest", reveals + ending, when, _scorings, summed=True)

    return (
        *ALIGNMENT_MESSAGES,
        *(message for message in VERTICAL_MESSAGES if classifies or message.kind != "class_count"),
        Message("progress", "host", "guest", _EPOCH, trains, summed=True),
        Message(
            "verdict", "guest", "host", "in each epoch, whether training has converged or saves a checkpoint", trains
        ),
        Message("score_key", "host", "host", "a fresh public key"),
        scores("the host's part of each row's score, in the clear", has_one_host),
        scores("masked parts of each row's score; the hosts' sum is in the clear", lambda use: not has_one_host(use)),
    )


def quadratic_messages(*, classifies: bool) -> tuple[Message, ...]:
    return (
        *descent_messages(classifies=classifies),
        *introduction_messages(trains),
        *CROSS_PRODUCT_MESSAGES,
        *product_messages(lambda usage: trains(usage) and has_one_host(usage), one_way="; only with sample weights"),
    )


def _scorings(usage: Usage) -> int:
    return scorings(usage, usage.agreed.max_iter)
