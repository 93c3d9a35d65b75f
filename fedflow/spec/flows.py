"""Which of its modules' declared messages a job sends from one party to another."""

from collections.abc import Iterator
from dataclasses import dataclass

from fedflow.spec.members import Member
from fedflow.spec.module import Message, Module, Usage
from fedflow.spec.plan import Component
from fedflow.spec.validation import parsed


@dataclass(frozen=True)
class Flow:
    message: Message
    sender: Member
    receiver: Member
    times: int | None


def flows(component: Component, module: Module, party: int | None = None) -> Iterator[Flow]:
    """Those that `party` sends, or all. A message is left out only if this site can tell that it is not sent."""
    usage, runners = _usage(component, module), component.runners
    for message in module.messages:
        if usage and message.when and not message.when(usage):
            continue
        times = message.times(usage) if usage and message.times else None
        for sender in (m for m in runners if m.role == message.sender and party in (None, m.party)):
            for receiver in (m for m in runners if m.role == message.receiver and m.party != sender.party):
                yield Flow(message, sender, receiver, times)


def contributors(component: Component) -> int:
    """The parties in each of its sums. The receiver counts, since it knows its own part."""
    return len({member.party for member in component.runners})


def _usage(component: Component, module: Module) -> Usage | None:
    """One member's parameters stand in for all, since only the agreed ones are read."""
    known = next((part for part in component.parts if part.run and part.parameters is not None), None)
    if (parameters := parsed(module, known)) is None:
        return None
    inputs = frozenset(component.inputs)
    return Usage(dict.fromkeys(component.runners, parameters), inputs, component.model is not None)
