"""The messages of the shared protocols. A module that uses one adds them to its declaration."""

from fedflow.spec.module import Message, Usage


def trains(usage: Usage) -> bool:
    return "train_data" in usage.inputs


RESUME_MESSAGES = (
    Message("checkpoints_held", "host", "guest", "the steps at which the host saved a checkpoint", trains),
    Message("resume_step", "guest", "host", "the step that training resumes from", trains),
)


def secure_sum_messages(of: str) -> tuple[Message, ...]:
    """`of` names what the members add up."""
    masked = f"masked values, of which only the sum over all members can be read: {of}"
    opened = f"the sum over all members ({of}), and whether to save a checkpoint"
    return (
        Message("mask_key", "host", "guest", "a fresh public key", trains),
        Message("mask_keys", "guest", "host", "every member's fresh public key", trains),
        Message("masked_values", "host", "guest", masked, trains, summed=True),
        Message("sum", "guest", "host", opened, trains, summed=True),
    )
