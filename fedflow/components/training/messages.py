"""The messages of the shared protocols. A module that uses one adds them to its declaration."""

from fedflow.components.evaluation.names import ALL_SCORES
from fedflow.spec.module import Message, Usage

TRAINING_METRICS = ("loss", *ALL_SCORES)
# Endings for the `reveals` of a message that `scorings` counts.
AT_MOST = "; sent less often if training stops early"
AT_MOST_PER_CLASS = f"{AT_MOST}, and that often for each class if there are more than two"


def trains(usage: Usage) -> bool:
    return "train_data" in usage.inputs


COLUMNS_MESSAGE = Message("columns", "guest", "host", "the names of the guest's feature columns", trains)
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


def stops_early(usage: Usage) -> bool:
    return trains(usage) and bool(usage.agreed.validation.early_stopping_rounds)


def scorings(usage: Usage, epochs: int) -> int:
    """How many tables are scored, at most, by a learner that trains for up to so many epochs."""
    if not trains(usage):
        return len(usage.inputs)
    every, folds = usage.agreed.validation.validation_freqs or (), usage.agreed.cv_param
    if isinstance(every, int):  # a warm start may begin at any epoch
        validations = (epochs + (every - 1) * usage.has_model) // every
    else:
        validations = sum(epoch < epochs or usage.has_model for epoch in set(every))
    if folds.need_cv:
        return int(folds.n_splits) * 2 * (validations + 1)
    return validations * len(usage.inputs - {"test_data"}) + len(usage.inputs)


VERTICAL_MESSAGES = (
    *RESUME_MESSAGES,
    Message("class_count", "guest", "host", "the number of classes, if the label has classes", trains),
    Message("improved", "guest", "host", "at each validation, whether each metric reached a new best", stops_early),
)


def horizontal_messages(of: str) -> tuple[Message, ...]:
    """`of` names what the learner adds up."""
    return (
        *RESUME_MESSAGES,
        Message("classes", "guest", "host", "the guest's classes, and then those of all members", trains),
        Message("more_classes", "host", "guest", "the host's classes that the guest does not have", trains),
        *secure_sum_messages(f"{of}; with early stopping, validation scores and row counts"),
    )
