"""Find a job's tasks, and read what their attempts left at this site."""

import codecs
import json
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from fedflow.home import AttemptKey
from fedflow.services.site import Site
from fedflow.spec import validation
from fedflow.spec.attempt import Attempt, Output
from fedflow.spec.causes import Cause
from fedflow.spec.errors import NotFound
from fedflow.spec.findings import show, unknown
from fedflow.spec.job import Job
from fedflow.spec.members import Member, Role
from fedflow.spec.module import JobOutput, Parameters, TableName
from fedflow.spec.plan import Component, Json
from fedflow.spec.results import Point, Result, collect
from fedflow.spec.states import State
from fedflow.store import jobs

LONGEST_CHARACTER = 4  # bytes of UTF-8
_CUT_SHORT = (State.FAILED, State.CANCELED, State.TIMEOUT)
_LOG_REMOVED = "This log has been removed from this site.\n"


@dataclass(frozen=True)
class Task:
    job: Job
    component: Component
    member: Member
    attempts: tuple[Attempt, ...]  # oldest first
    attempt: Attempt  # the one asked for; by default the latest

    @property
    def local(self) -> bool:
        return self.job.hosts(self.member.party)

    @property
    def place(self) -> Json:
        """As the audit log names it."""
        role, party = self.member
        return {"job_id": self.job.id, "component": self.component.name, "role": role, "party_id": party}


@dataclass(frozen=True)
class LogPage:
    text: str
    next_offset: int
    complete: bool  # nothing follows, now or later


def listing(job: Job) -> list[Task]:
    """Every member's tasks at the coordinator, and elsewhere this site's, in the plan's order."""
    attempts: dict[tuple[str, Member], list[Attempt]] = {}
    for attempt in sorted(job.attempts, key=lambda attempt: attempt.number):
        attempts.setdefault((attempt.component, attempt.member), []).append(attempt)
    return [
        Task(job, component, part.member, tuple(known), known[-1])
        for component in job.plan.components
        for part in component.parts
        if (known := attempts.get((component.name, part.member)))
    ]


def find(
    site: Site, job_id: str, component: str, role: Role | None, party: int | None, attempt: int | None = None
) -> Task:
    """Of the members that fit, a local one comes first, and among those the initiator."""
    job = jobs.get(site.db, job_id)
    if job.plan.component(component) is None:
        raise NotFound(f"Job {job.id}: {unknown('component', component, [c.name for c in job.plan.components])}")
    known = [task for task in listing(job) if task.component.name == component]
    fitting = [task for task in known if role in (None, task.member.role) and party in (None, task.member.party)]
    if not fitting:
        members = ", ".join(str(task.member) for task in known) or "none"
        raise NotFound(f"This site knows no such task of {component}. The members whose tasks it knows: {members}.")
    task = min(fitting, key=lambda task: (not task.local, task.member != job.plan.initiator))
    if attempt is None:
        return task
    for candidate in task.attempts:
        if candidate.number == attempt:
            return replace(task, attempt=candidate)
    raise NotFound(f"{component} on {task.member} has no attempt {attempt}. Its latest is {task.attempt.number}.")


def parameters(site: Site, task: Task) -> Json:
    """With the defaults filled in; as they were given if this site's module cannot read them."""
    if parsed := _parsed(site, task.component, task.member):
        return parsed.model_dump(mode="json", by_alias=True)
    part = task.component.part(task.member)
    return (part.parameters if part else None) or {}


def source_table(site: Site, component: Component, member: Member) -> TableName | JobOutput | None:
    parsed = _parsed(site, component, member)
    return parsed.source_table() if parsed else None


def explained(site: Site, job: Job, cause: Cause | None) -> Cause | None:
    """A peer reports only a code, but the coordinator's plan says which table it lacks."""
    if cause is None or cause.code != "table_missing" or cause.detail or cause.role is None:
        return cause
    component = job.plan.component(cause.component or "")
    table = source_table(site, component, Member(cause.role, cause.party)) if component else None
    return replace(cause, detail=f"the table {table} does not exist") if table else cause


def log(site: Site, task: Task, offset: int, limit: int) -> LogPage:
    """Up to `limit` bytes from `offset`, cut between characters. `limit` is at least LONGEST_CHARACTER.

    A log that has been removed reads as one line that says so, which leaves the job's other logs readable.
    """
    try:
        with site.home.log(_key(task)).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(min(offset, size))
            data = file.read(limit)
    except FileNotFoundError:
        if _had_log(task.attempt):
            return LogPage("" if offset else _LOG_REMOVED, offset or len(_LOG_REMOVED), complete=True)
        size, data = 0, b""
    # The state was read before the file, so an attempt that had ended has nothing more to write.
    complete = offset + len(data) >= size and (task.attempt.state.ended or task.job.status.state.ended)
    start = 0
    while offset and start < min(len(data), LONGEST_CHARACTER - 1) and data[start] & 0xC0 == 0x80:
        start += 1  # the caller's offset is inside a character
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data[start:], final=complete)
    return LogPage(text, offset + len(data) - len(decoder.getstate()[0]), complete)


def log_folder(site: Site, job: Job) -> Path:
    folder = site.home.logs(job.id)
    if not folder.exists() and any(_had_log(attempt) for attempt in job.attempts if job.hosts(attempt.member.party)):
        raise NotFound(f"The logs of job {job.id} have been removed from this site.")
    return folder


def results(site: Site, task: Task) -> list[Result]:
    *whole, _being_written = _read(site.home.results(_key(task))).split(b"\n")
    return collect([_reported().validate_json(line) for line in whole])


def summary(site: Site, task: Task) -> Json:
    found: Json = json.loads(_read(site.home.summary(_key(task))) or b"{}")
    return found


def outputs(site: Site, task: Task) -> list[tuple[Output, Path]]:
    """Refuses if one has been removed."""
    _key(task)
    return [(output, _file(site, task, output)) for output in task.attempt.outputs]


def output(site: Site, task: Task, name: str) -> tuple[Output, Path]:
    _key(task)
    for candidate in task.attempt.outputs:
        if candidate.name == name:
            return candidate, _file(site, task, candidate)
    others = ", ".join(other.name for other in task.attempt.outputs)
    raise NotFound(
        f"{task.component.name} on {task.member} has no output {show(name)}. "
        + (f"Choose from {others}." if others else f"It has none, and its state is {task.attempt.state}.")
    )


def _file(site: Site, task: Task, output: Output) -> Path:
    if not (path := site.home.root / output.path).exists():
        raise NotFound(
            f"The output {output.name} of {task.component.name} on {task.member} has been removed from this site. "
            f"A rerun from {task.component.name} makes it anew."
        )
    return path


def _had_log(attempt: Attempt) -> bool:
    """It has ended, after it had a process or took outputs over. An upload, or a launch that failed, leaves no log."""
    ran = attempt.cost is not None or attempt.fingerprint is not None
    lost = attempt.cause is None or attempt.cause.code == "lost"
    return ran or (attempt.started is not None and attempt.state in _CUT_SHORT and lost)


def _key(task: Task) -> AttemptKey:
    """Refuses a task whose files are at another site."""
    if not task.local:
        raise NotFound(f"The logs, results and outputs of {task.member} stay at that party's site. Ask there.")
    return AttemptKey(task.job.id, task.component.name, task.member, task.attempt.number)


def _parsed(site: Site, component: Component, member: Member) -> Parameters | None:
    return validation.parsed(site.modules.get(component.module), component.part(member))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


@cache
def _reported() -> TypeAdapter[Result | Point]:
    return TypeAdapter(Result | Point)
