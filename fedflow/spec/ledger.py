"""What crossed a site's boundary for a job: single crossings, and the entries that add them up."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from fedflow.spec.flows import flows
from fedflow.spec.members import Member
from fedflow.spec.module import Module
from fedflow.spec.plan import Plan

Direction = Literal["out", "in"]
_CONTROL = {
    "snapshot": "the job's graph, the receiver's parameters, what should run, and how the job ends",
    "report": "the states, times and message counts of the sender's tasks, and the code of a failure",
}
_UNDECLARED = "unknown: no module of this site declares it"


class Flow(NamedTuple):
    """The messages that one entry counts. The scheduler's own have only a direction and a kind."""

    direction: Direction
    kind: str
    component: str | None = None
    attempt: int | None = None
    module: str | None = None
    sender: Member | None = None
    receiver: Member | None = None
    sealed: bool = False


class Crossing(NamedTuple):
    peer: int  # the other end of the link
    flow: Flow
    sequence: int
    size: int
    digest: str  # SHA-256, of the bytes that the link carried
    at: float


@dataclass(frozen=True)
class Entry:
    flow: Flow
    reveals: str
    messages: int
    size: int
    digest: str
    first: float
    last: float

    @property
    def parties(self) -> set[int]:
        return {member.party for member in (self.flow.sender, self.flow.receiver) if member}


@dataclass(frozen=True)
class Ledger:
    """Of one run of a job, on the link to one peer."""

    job_id: str
    run: int
    peer: int
    entries: tuple[Entry, ...] = ()
    journals: tuple[str, ...] = ()  # those that it holds, so that none is added twice
    closed: bool = True


def add(ledger: Ledger, crossings: Iterable[Crossing], modules: Mapping[str, Module], plan: Plan | None) -> Ledger:
    """Digests are summed, so that the two ends of a link agree in whatever order the messages reached them."""
    entries = {entry.flow: entry for entry in ledger.entries}
    for flow, found in _by_flow(crossings):
        times = [crossing.at for crossing in found]
        old = entries.get(flow) or Entry(flow, _reveals(flow, modules, plan), 0, 0, "0", min(times), max(times))
        total = int(old.digest, 16) + sum(map(_weight, found))
        entries[flow] = replace(
            old,
            messages=old.messages + len(found),
            size=old.size + sum(crossing.size for crossing in found),
            digest=f"{total % 2**256:064x}",
            last=max(old.last, *times),
        )
    return replace(ledger, entries=tuple(entries.values()))


def _by_flow(crossings: Iterable[Crossing]) -> Iterator[tuple[Flow, list[Crossing]]]:
    """A repeat counts once. Other bytes under the same address are no repeat."""
    grouped: dict[Flow, dict[tuple[int, str], Crossing]] = {}
    for crossing in crossings:
        grouped.setdefault(crossing.flow, {}).setdefault((crossing.sequence, crossing.digest), crossing)
    return ((flow, list(found.values())) for flow, found in grouped.items())


def _weight(crossing: Crossing) -> int:
    return int.from_bytes(hashlib.sha256(f"{crossing.sequence} {crossing.digest}".encode()).digest())


def _reveals(flow: Flow, modules: Mapping[str, Module], plan: Plan | None) -> str:
    """A kind may be declared once for each use of the module. Without the plan, any of them may hold."""
    if flow.sender is None or flow.receiver is None:
        return _CONTROL.get(flow.kind, _UNDECLARED)
    if (module := modules.get(flow.module or "")) is None:
        return _UNDECLARED
    component = plan.component(flow.component or "") if plan else None
    expected = [each.message for each in flows(component, module)] if component else []
    wanted = flow.kind, flow.sender.role, flow.receiver.role
    for messages in (expected, module.messages):
        if told := dict.fromkeys(m.reveals for m in messages if (m.kind, m.sender, m.receiver) == wanted):
            return "; or ".join(told)
    return _UNDECLARED
