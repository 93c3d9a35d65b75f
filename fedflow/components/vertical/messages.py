"""The messages of vertical linear models, for a module's declaration."""

from fedflow.components.training.messages import RESUME_MESSAGES
from fedflow.spec.module import Message


def _among_all(kind: str, reveals: str) -> tuple[Message, ...]:
    return (
        Message(kind, "guest", "host", reveals),
        Message(kind, "host", "guest", reveals),
        Message(kind, "host", "host", reveals),
    )


MESSAGES = (
    *_among_all("rows_offer", "which inputs the sender has, and one blinded digest of the ids in each"),
    *_among_all("rows_answer", "whether both have the same ids in the same order"),
    *_among_all("introduction", "the sender's number of columns, and fresh public keys"),
    *RESUME_MESSAGES,
    *_among_all("encrypted_rows", "ciphertext under the sender's key"),
    *_among_all("rows_taken", "that the sender is ready for more rows"),
    *_among_all("masked_products", "masked cross products, and their masks as ciphertext under the sender's key"),
    *_among_all("gradient_part", "in each step, the other members' summed part of the receiver's gradient"),
    Message(
        "progress",
        "host",
        "guest",
        "in each epoch, the hosts' summed part of the loss and, for weight_diff, how far their weights moved",
    ),
    Message("verdict", "guest", "host", "in each epoch, whether training has converged and whether to checkpoint"),
    Message("score_key", "host", "host", "a fresh public key"),
    Message(
        "scores",
        "host",
        "guest",
        "per-row scores, in the clear (with several hosts, only their sum); sent once for each input table",
    ),
)
