"""Routes for sweeps. A `sweep` in a path is an id or a name."""

import time
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.control import Force
from fedflow.api.jobs import Documents
from fedflow.api.routing import Paging, route
from fedflow.services.automation import sweep_requests, sweeps
from fedflow.services.callers import people
from fedflow.services.running import references
from fedflow.services.site import Site
from fedflow.spec import sweep as spec
from fedflow.spec.health import Health
from fedflow.spec.plan import Json
from fedflow.spec.states import State
from fedflow.store import sweeps as stored


class SweepSubmission(Documents):
    sweep: sweep_requests.SweepDocument


class Trial(views.View):
    number: int = Field(description="From 1, in the order of submission.")
    parameters: Json
    state: State
    score: float | None
    job_id: str | None = Field(description="Null if the job was refused, or has been removed.")
    reason: str | None = Field(description="Why it has no score, or that its job has since been rerun or removed.")


class TrialCounts(views.View):
    planned: int
    submitted: int
    waiting: int = Field(description="Queued or suspended.")
    running: int
    success: int
    failed: int = Field(description="With those that timed out, were refused, or have no value for the metric.")
    canceled: int


class Sweep(views.View):
    sweep_id: str
    name: str | None
    state: State = Field(description="running, success, failed or canceled.")
    ended_by: spec.Ending | None
    reason: str | None = Field(description="Why it has ended, or why none of its trials is moving.")
    counts: TrialCounts
    best: Trial | None
    search: Literal["grid", "random"]
    parameters: Json = Field(description="Each path's list or range.")
    seed: int | None
    metric: str
    direction: Literal["maximize", "minimize"]
    goal: str | None
    budget_seconds: float | None
    max_running: int
    max_failures: int | None
    reuse: bool
    tags: list[str]
    priority: int
    created_at: datetime
    ended_at: datetime | None
    elapsed_seconds: float


class SubmittedSweep(Sweep):
    notes: list[views.Remark]


@route("POST", "sweeps", statuses=(201,), needs="submitter")
def submit_sweep(site: Site, body: SweepSubmission) -> SubmittedSweep:
    """Submit a grid or a random search over a job's parameters.

    The conf must be a valid job as it stands. Each listed value and each end of a range is checked against it.
    """
    sweep, notes = sweep_requests.submit(site, body.conf, body.dsl, body.sweep)
    return SubmittedSweep(**dict(_sweep(site, sweep, site.health())), notes=presenting.remarks(notes))


@route("GET", "sweeps", needs="viewer")
def list_sweeps(site: Site, query: Paging) -> views.Page[Sweep]:
    """List sweeps, newest first."""
    found, total = stored.page(site.db, query.offset, query.limit)
    health = site.health()
    return query.page([_sweep(site, sweep, health) for sweep in found], total)


@route("GET", "sweeps/<sweep>", needs="viewer")
def get_sweep(site: Site, sweep: str) -> Sweep:
    """Show a sweep, by its id or name."""
    return _sweep(site, references.sweep(site, sweep), site.health())


@route("GET", "sweeps/<sweep>/trials", needs="viewer")
def list_trials(site: Site, sweep: str, query: Paging) -> views.Page[Trial]:
    """List a sweep's trials as a leaderboard, best first.

    Those without a score come last.
    """
    found = references.sweep(site, sweep)
    ranked = spec.ranked(found.search, stored.trials(site.db, found.id))
    return query.page(_trials(site, ranked[query.offset : query.offset + query.limit]), len(ranked))


@route("POST", "sweeps/<sweep>/stop", needs="submitter")
def stop_sweep(site: Site, sweep: str, body: Force) -> Sweep:
    """End a sweep, and stop its open trials.

    A sweep that has ended keeps its state.
    """
    sweeps.stop(site, sweep, force=body.force)
    return _sweep(site, sweeps.settled(site, sweep), site.health())


def _sweep(site: Site, sweep: spec.Sweep, health: Health) -> Sweep:
    status, search = sweep.status, sweep.search
    running, success, canceled = (status.counts.get(s, 0) for s in (State.RUNNING, State.SUCCESS, State.CANCELED))
    told = sweep if people.sees_rows() else replace(sweep, status=replace(status, last_failure="its job says why"))
    return Sweep(
        sweep_id=sweep.id,
        name=sweep.name,
        state=sweep.state,
        ended_by=status.ending,
        reason=sweeps.reason(site, told, health),
        counts=TrialCounts(
            planned=search.trials,
            submitted=status.submitted,
            waiting=status.open - running,
            running=running,
            success=success,
            failed=status.failures,
            canceled=canceled,
        ),
        best=_trials(site, [status.best])[0] if status.best else None,
        search=search.kind,
        parameters={
            axis.path: axis.values if axis.kind == "list" else {axis.kind: axis.values} for axis in search.axes
        },
        metric=str(search.metric),
        direction="maximize" if search.maximize else "minimize",
        goal=str(search.goal) if search.goal else None,
        created_at=presenting.moment(status.created),
        ended_at=None if status.ended is None else presenting.moment(status.ended),
        elapsed_seconds=max(0, (status.ended or time.time()) - status.created),
        **search.model_dump(include={"seed", "budget_seconds", "max_running", "max_failures"}),
        **sweep.definition.model_dump(include={"reuse", "tags", "priority"}),
    )


def _trials(site: Site, trials: list[spec.Trial]) -> list[Trial]:
    reruns = stored.reruns(site.db, [trial.job_id for trial in trials if trial.job_id])

    def view(trial: spec.Trial) -> Trial:
        job_id, since = trial.job_id, None
        if job_id and job_id not in reruns:
            job_id, since = None, "its job has been removed"
        elif job_id and reruns[job_id]:
            since = "its job has been rerun since, and may hold other results"
        # A failed trial's reason has its job's details, which can quote a cell.
        reason = trial.reason if people.sees_rows() or trial.state is State.SUCCESS else None
        return Trial(
            number=trial.number,
            parameters=trial.parameters,
            state=trial.state,
            score=trial.score,
            job_id=job_id,
            reason="; ".join(filter(None, [reason, since])) or None,
        )

    return [view(trial) for trial in trials]
