"""The messages of the shared protocols. A module that uses one adds them to its declaration."""

from fedflow.spec.module import Message

RESUME_MESSAGES = (
    Message("checkpoints_held", "host", "guest", "the steps at which the host saved a checkpoint"),
    Message("resume_step", "guest", "host", "the step that training resumes from"),
)

SECURE_SUM_MESSAGES = (
    Message("mask_key", "host", "guest", "a fresh public key"),
    Message("mask_keys", "guest", "host", "every member's fresh public key"),
    Message("masked_values", "host", "guest", "masked values, of which only the sum over all members can be read"),
    Message("sum", "guest", "host", "the sum over all members, and whether to save a checkpoint"),
)
