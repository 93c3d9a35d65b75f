"""What a remote executor needs from a cluster's own scheduler."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol


class Rejected(Exception):
    """The engine has certainly not taken the order, and would not if asked again. The text says why."""


@dataclass(frozen=True)
class Order:
    """One command, to be run once on one worker, and never again by the engine itself. It holds no secret."""

    name: str  # letters, digits and hyphens; no other site or attempt has it
    command: tuple[str, ...]
    output: Path  # on the shared storage, for what the command prints if it cannot start
    cores: int
    memory_mb: int | None
    gpus: int = 0
    sharers: int = 1  # the most attempts of its job that run here at once, and so share its cores


@dataclass(frozen=True)
class Entry:
    """An order as the engine lists it. It has `ended` only when none of its processes can still be running."""

    name: str
    id: str  # the engine's own
    state: Literal["queued", "running", "ended"]
    note: str = ""  # in the engine's words: why it is queued, or how it ended
    code: str = "lost"  # of `spec/causes.py`: the attempt's cause, if it ended and left no exit record


class Engine(Protocol):
    """One thread makes every call. It may block for a bounded time, and raises Unavailable for no answer."""

    title: str  # as in "Slurm"

    def submit(self, order: Order) -> None:
        """Raises Rejected. After Unavailable the order may have been taken or not; a survey tells."""

    def survey(self, names: Collection[str]) -> list[Entry]:
        """In one request, also those that an earlier server submitted. A name that is left out counts as ended."""

    def cancel(self, entries: Sequence[Entry]) -> None:
        """Take them out of the queue, or kill them. May be repeated."""

    def describe(self) -> str:
        """For `fedflow doctor`: what the cluster offers. Raises Rejected if the site's settings do not suit it."""

    def close(self) -> None:
        """What was submitted goes on."""
