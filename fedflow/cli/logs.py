"""The command that prints a job's logs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, Json, connect, member_options, wants_json
from fedflow.spec.errors import NotFound, Unavailable
from fedflow.spec.states import State

if TYPE_CHECKING:
    from fedflow.rest import Rest


class _Source(NamedTuple):
    component: str
    role: str
    party_id: int
    attempt: int


class _Reader:
    """Reads each attempt's log from where it last stopped."""

    def __init__(self, client: "Rest", job_id: str, wanted: Json, attempt: int | None) -> None:
        self._client, self._job_id, self._wanted, self._attempt = client, job_id, wanted, attempt
        self._offsets: dict[_Source, int] = {}
        self._finished: set[_Source] = set()

    def _tasks(self) -> list[Json]:
        local = [task for task in self._client.items("jobs", self._job_id, "tasks") if task["local"]]
        chosen = [task for task in local if all(value in (None, task[key]) for key, value in self._wanted.items())]
        if not chosen:
            known = [f"{task['component']} on {task['role']} {task['party_id']}" for task in local]
            opening = f"Job {self._job_id} has no {'such ' if known else ''}task here; other sites keep their own logs."
            raise NotFound("\n  ".join([opening + (" The tasks here are:" if known else ""), *known]))
        return chosen

    def _news(self, tasks: list[Json]) -> Iterator[tuple[_Source, str]]:
        attempts = [(task, a) for task in tasks for a in task["attempts"] if self._attempt in (None, a["attempt"])]
        for task, attempt in sorted(attempts, key=lambda pair: pair[1]["started_at"] or ""):
            source = _Source(task["component"], task["role"], task["party_id"], attempt["attempt"])
            if source in self._finished or attempt["state"] == State.WAITING:
                continue
            while text := self._next(source):
                yield source, text
            if State(attempt["state"]).ended:
                self._finished.add(source)

    def _next(self, source: _Source) -> str:
        query = source._asdict()
        path = ("jobs", self._job_id, "tasks", query.pop("component"), "log")
        page = self._client.get(*path, offset=self._offsets.get(source, 0), **query)
        self._offsets[source] = page["next_offset"]
        return str(page["text"])

    def so_far(self) -> Iterator[tuple[_Source, str]]:
        tasks = self._tasks()
        numbers = {attempt["attempt"] for task in tasks for attempt in task["attempts"]}
        if self._attempt is not None and self._attempt not in numbers:
            raise NotFound(f"There is no attempt {self._attempt}. The latest is {max(numbers, default=0)}.")
        return self._news(tasks)

    def follow(self) -> Iterator[tuple[_Source, str]]:
        for job in self._client.watch(self._job_id):
            self._job_id = job["job_id"]
            try:
                with self._client.polling():
                    tasks = self._tasks()
                    yield from self._news(tasks)
            except Unavailable:
                continue  # `watch` decides how long the server may be away
            if all(self._is_over(job, task) for task in tasks):
                return
        yield from self.so_far()

    def _is_over(self, job: Json, task: Json) -> bool:
        """An attempt that has ended may be followed by another, until the component has ended on all members."""
        if any(a["attempt"] == self._attempt and State(a["state"]).ended for a in task["attempts"]):
            return True
        (component,) = (c for c in job["components"] if c["name"] == task["component"])
        return State(component["state"]).ended and State(task["state"]).ended


@click.command(cls=Command)
@click.argument("job_id", metavar="JOB")
@click.argument("component", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the tasks end, through any retries.")
@member_options
def logs(
    job_id: str, component: str | None, follow: bool, role: str | None, party_id: int | None, attempt: int | None
) -> None:
    """Print the logs of a job's tasks at this site.

    Prints every attempt of every task, unless COMPONENT or the options narrow that. With both --follow and --json,
    each line of output is one JSON object.
    """
    reader = _Reader(connect(), job_id, {"component": component, "role": role, "party_id": party_id}, attempt)
    pieces = reader.follow() if follow else reader.so_far()
    if not wants_json():
        _print(pieces)
    elif follow:
        for source, text in pieces:
            screen.dump({**source._asdict(), "text": text}, indent=None)
    else:
        whole: dict[_Source, list[str]] = {}
        for source, text in pieces:
            whole.setdefault(source, []).append(text)
        screen.dump({"items": [{**source._asdict(), "text": "".join(texts)} for source, texts in whole.items()]})


def _print(pieces: Iterator[tuple[_Source, str]]) -> None:
    current, gap = None, ""
    for source, text in pieces:
        if source != current:
            screen.say(f"{gap}==> {source.component} on {source.role} {source.party_id}, attempt {source.attempt} <==")
        screen.say(text, end="")
        current, gap = source, "" if text.endswith("\n") else "\n"
    if current is None:
        screen.remark("Nothing has been logged there.")
