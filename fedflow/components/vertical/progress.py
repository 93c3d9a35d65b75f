"""The end of an epoch: the hosts tell the guest their part of the loss, and it tells them whether to go on.

The hosts mask their numbers among themselves, so the guest learns only the sums.
"""

from typing import Any, NamedTuple

from fedflow.components.receiving import receive, typed
from fedflow.components.vertical.peers import Team
from fedflow.runtime.context import Context

# Wide enough for any float, and fine enough for the square of any useful tolerance.
_BYTES = 160
_MODULUS = 1 << 8 * _BYTES
_SCALE = 1 << 128


class Progress(NamedTuple):
    loss: float
    squared_move: float


class Verdict(NamedTuple):
    converged: bool
    checkpoint: bool


class Reporter:
    """A host's side."""

    def __init__(self, context: Context, team: Team) -> None:
        self._context = context
        guest = next(peer for peer in team.peers if peer.member == context.guest)
        self._masks = team.masks_towards(guest, _MODULUS, f"progress {next(team.series)}")

    def report(self, progress: Progress) -> Verdict:
        ratios = (value.as_integer_ratio() for value in progress)
        hidden = self._masks.hide([top * _SCALE // bottom for top, bottom in ratios])
        self._context.send(self._context.guest, "progress", [value.to_bytes(_BYTES) for value in hidden])
        return receive(self._context, self._context.guest, "verdict", _read_verdict)


def total_progress(context: Context, own: Progress) -> Progress:
    """The guest's side. It must then `announce` a verdict."""
    reports = [receive(context, host, "progress", _read_progress) for host in context.hosts]
    sums = ((sum(parts) + _MODULUS // 2) % _MODULUS - _MODULUS // 2 for parts in zip(*reports, strict=True))
    return Progress(*(mine + theirs / _SCALE for mine, theirs in zip(own, sums, strict=True)))


def announce(context: Context, verdict: Verdict) -> None:
    for host in context.hosts:
        context.send(host, "verdict", verdict)


def _read_progress(sent: Any) -> list[int]:
    if [len(typed(value, bytes)) for value in sent] != [_BYTES] * len(Progress._fields):
        raise ValueError("it has the wrong size")
    return [int.from_bytes(value) for value in sent]


def _read_verdict(sent: Any) -> Verdict:
    return Verdict(*(typed(flag, bool) for flag in sent))
