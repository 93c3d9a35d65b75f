"""A task's message on its way: its address, and the rules for who may hand it to whom."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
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


class Course(NamedTuple):
    """The way of the letters from one member of a component to another."""

    module: str | None  # None if the job has no such component
    is_between_members: bool
    is_relayed: bool  # sites talk to the coordinator only, so that hosts need no link to each other
    onward: dict[int | None, int]  # for each party whose site they leave, the next one


@dataclass(frozen=True)
class Route:
    """What the mailboxes need to know of a job."""

    plan: Plan
    open_from: dict[str, int]  # for each component that has not ended, the first attempt that is not over
    run: int = 0
    _courses: dict[tuple[str, Member, Member], Course] = field(default_factory=dict, init=False, compare=False)

    @property
    def coordinator(self) -> int:
        return self.plan.initiator.party

    @cached_property
    def parties(self) -> tuple[int, ...]:
        return self.plan.parties

    def is_open(self, component: str, attempt: int) -> bool:
        return attempt >= self.open_from.get(component, attempt + 1)

    def course(self, letter: Letter) -> Course:
        key = letter.component, letter.sender, letter.receiver
        if (course := self._courses.get(key)) is None:
            course = self._chart(*key)
            if course.is_between_members:  # a peer could make up any number of others
                self._courses[key] = course
        return course

    def _chart(self, name: str, sender: Member, receiver: Member) -> Course:
        component, hops = self.plan.component(name), list(dict.fromkeys([sender.party, receiver.party]))
        if is_relayed := len(hops) == 2 and self.coordinator not in hops:
            hops.insert(1, self.coordinator)
        is_between_members = component is not None and {sender, receiver} <= set(component.runners)
        return Course(component.module if component else None, is_between_members, is_relayed, dict(pairwise(hops)))
