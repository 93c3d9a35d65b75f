"""Wait for jobs to end, and exit by their outcome."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from fedflow.cli import progress, screen
from fedflow.cli.command import INTERRUPTED, Json, answer, narrate, spelled, wants_json
from fedflow.spec.errors import FedflowError, Unavailable
from fedflow.spec.states import State

if TYPE_CHECKING:
    from fedflow.rest import Rest

STILL_GOING = 124  # as timeout(1) exits


def announce(client: "Rest", submitted: Json, text: str, waits: bool) -> None:
    """Say that a job has joined the queue, and follow it or say how to."""
    if waits:
        follow(client, submitted, text, None)
    else:
        answer(submitted, f"{text}\nFollow it with: {spelled('wait', submitted['job_id'])}")


def follow(client: "Rest", known: Json, opening: str, timeout: float | None) -> None:
    """Show one job's progress. `known` is what the site last said about it."""
    job_id, latest = known["job_id"], {known["job_id"]: known}
    try:
        narrate(opening)
        with progress.display() as show:
            detached = _watch(client, latest, timeout, show)
    except KeyboardInterrupt:
        detached = INTERRUPTED
    if detached:
        _detach([job_id])
    else:
        _report(latest[job_id])
    if wants_json():
        screen.dump({**known, **latest[job_id]})
    raise click.exceptions.Exit(detached or _exit_code(latest))


def follow_all(client: "Rest", known: list[Json], timeout: float | None) -> None:
    """Report each job as it ends."""
    from fedflow.rest import has_ended

    latest = {job["job_id"]: job for job in known}
    try:
        narrate(f"Waiting for {screen.count(len(latest), 'job')}")
        detached = _watch(client, latest, timeout, lambda job: _report(job) if has_ended(job) else None)
    except KeyboardInterrupt:
        detached = INTERRUPTED
    if detached and (going := [job_id for job_id, job in latest.items() if not has_ended(job)]):
        _detach(going)
    if wants_json():
        screen.dump({"items": list(latest.values())})
    raise click.exceptions.Exit(detached or _exit_code(latest))


def _watch(client: "Rest", latest: dict[str, Json], timeout: float | None, show: Callable[[Json], None]) -> int:
    """Keeps `latest` up to date. Gives STILL_GOING if the time ran out, which it does only once all were seen."""
    from fedflow.rest import has_ended

    give_up, unseen = time.monotonic() + (math.inf if timeout is None else timeout), set(latest)
    try:
        for job in client.watch(*latest):
            latest[job["job_id"]] = job
            unseen.discard(job["job_id"])
            show(job)
            if time.monotonic() >= give_up and not unseen and not all(map(has_ended, latest.values())):
                return STILL_GOING
    except Unavailable as error:
        raise Unavailable(f"{error.message}\nThen wait again with: {spelled('wait', *latest)}") from error
    return 0


def _report(job: Json) -> None:
    if job["state"] == State.SUCCESS:
        narrate(progress.outcome(job))
        return
    screen.remark(progress.outcome(job))
    if job["cause"] and job["cause"]["component"]:
        screen.remark(f"This site's logs: {spelled('logs', job['job_id'], job['cause']['component'])}")


def _detach(ids: list[str]) -> None:
    going, them = (f"job {ids[0]} goes on", "it") if len(ids) == 1 else (f"{len(ids)} jobs go on", "them")
    screen.remark(
        f"Detached; {going}.\nFollow {them} with: {spelled('wait', *ids)}\nStop {them} with: {spelled('stop', *ids)}"
    )


def _exit_code(latest: dict[str, Json]) -> int:
    return 0 if all(job["state"] == State.SUCCESS for job in latest.values()) else FedflowError.exit_code
