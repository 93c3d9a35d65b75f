"""Choosing features by name or position: what a module declares. `choice.py` does it in the task."""

from typing import Literal

from pydantic import NonNegativeInt

from fedflow.spec.module import Message

Indexes = Literal[-1] | tuple[NonNegativeInt, ...] | None  # positions among the features; -1 is all of them

NAMES_FOUND = Message(
    "names_found", "host", "guest", "a hash of the host's list of columns and which of them it has, if it lists any"
)
