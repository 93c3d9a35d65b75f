"""A task's message on its way: its address, and the rules for who may hand it to whom."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from fedflow.spec.frames import FrameError
from fedflow.spec.members import Member
from fedflow.spec.plan import JobId, Name, Plan

_Count = Annotated[int, Field(ge=0, lt=2**53)]


class Letter(NamedTuple):
    job_id: JobId
    component: Name
    attempt: _Count
    sender: Member
    receiver: Member
    kind: Name
    sequence: _Count

    @property
    def box(self) -> str:
        """The folder of the attempt's letters. Names hold no dots."""
        return f"{self.job_id}.{self.component}.{self.attempt}"

    @property
    def file(self) -> str:
        (role, party), (to_role, to_party) = self.sender, self.receiver
        return f"{role}.{party}.{to_role}.{to_party}.{self.kind}.{self.sequence}"


_LETTER = TypeAdapter(Letter)


def parse(value: Any) -> Letter:
    try:
        return _LETTER.validate_python(value)
    except ValidationError as error:
        raise FrameError("a message has a malformed address") from error


def from_path(box: str, file: str) -> Letter:
    parts = file.split(".")
    return parse([*box.split("."), parts[0:2], parts[2:4], *parts[4:]])


class Route(NamedTuple):
    """What the mailboxes need to know of a job."""

    plan: Plan
    open_from: dict[str, int]  # for each component that has not ended, the first attempt that is not over
    run: int = 0

    @property
    def coordinator(self) -> int:
        return self.plan.initiator.party

    def is_open(self, component: str, attempt: int) -> bool:
        return attempt >= self.open_from.get(component, attempt + 1)

    def is_between_members(self, letter: Letter) -> bool:
        component = self.plan.component(letter.component)
        return component is not None and letter.sender in component.runners and letter.receiver in component.runners

    def is_relayed(self, letter: Letter) -> bool:
        """Sites talk to the coordinator only, so that hosts need no link to each other."""
        ends = {letter.sender.party, letter.receiver.party}
        return len(ends) == 2 and self.coordinator not in ends

    def hops(self, letter: Letter) -> list[int]:
        """The parties whose sites the letter passes, in order."""
        if self.is_relayed(letter):
            return [letter.sender.party, self.coordinator, letter.receiver.party]
        return list(dict.fromkeys([letter.sender.party, letter.receiver.party]))
