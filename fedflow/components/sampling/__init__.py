"""What samples and splits share: drawing rows, and telling hosts which were drawn."""

from collections.abc import Callable
from dataclasses import replace

from fedflow.components.vertical.messages import ALIGNMENT_MESSAGES
from fedflow.spec.module import Message, Usage


def choice_messages(reveals: str, when: Callable[[Usage], bool] | None = None) -> tuple[Message, ...]:
    """The messages of `rows.decide_at_guest`."""
    alignment = (replace(message, when=when) for message in ALIGNMENT_MESSAGES)
    return (*alignment, Message("row_choice", "guest", "host", reveals, when, lambda _: 1))
