"""A sweep and its trials as values, and the pure decisions that move them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from fedflow.spec.conditions import Unmeasured, holds, measure
from fedflow.spec.job import Job
from fedflow.spec.plan import Json, Record
from fedflow.spec.states import State
from fedflow.spec.sweep_search import Search

Ending = Literal["exhausted", "goal", "budget", "failures", "stopped"]


class Definition(Record):
    conf: Json
    dsl: Json
    search: Search
    tags: tuple[str, ...]
    priority: int
    reuse: bool


@dataclass(frozen=True)
class Trial:
    """Once it has ended it never changes, whatever becomes of its job."""

    number: int
    parameters: Json
    state: State
    job_id: str | None = None  # None if its parameters were refused
    score: float | None = None
    met_goal: bool = False
    reason: str | None = None


@dataclass(frozen=True)
class Status:
    """It sums up the trials, so that neither a list of sweeps nor a decision reads those that have ended."""

    created: float
    counts: dict[State, int] = field(default_factory=dict)
    best: Trial | None = None
    winner: int | None = None  # the first trial that met the goal
    last_failure: str | None = None
    ending: Ending | None = None  # the first stands, and the sweep ends once its open trials have
    ended: float | None = None

    @property
    def submitted(self) -> int:
        return sum(self.counts.values())

    @property
    def open(self) -> int:
        return sum(count for state, count in self.counts.items() if not state.ended)

    @property
    def failures(self) -> int:
        return self.counts.get(State.FAILED, 0) + self.counts.get(State.TIMEOUT, 0)


@dataclass(frozen=True)
class Sweep:
    id: str
    name: str | None
    definition: Definition
    status: Status

    @property
    def search(self) -> Search:
        return self.definition.search

    @property
    def state(self) -> State:
        if self.status.ended is None:
            return State.RUNNING
        if self.status.ending == "stopped":
            return State.CANCELED
        return State.SUCCESS if self.status.best and self.status.ending != "failures" else State.FAILED


def observe(search: Search, trial: Trial, job: Job | None) -> Trial:
    """An open trial, brought up to date with its job."""
    if job is None or job.status.run:  # a rerun may have other parameters
        return replace(trial, state=State.CANCELED, reason="the sweep had not read its result")
    if job.status.state is not State.SUCCESS:
        cause = job.status.outcome.cause if job.status.outcome and job.status.state.ended else None
        if cause and cause.component:  # a task's details can quote a cell, and a sweep outlives a deleted table
            cause = replace(cause, detail=None)
        return replace(trial, state=job.status.state, reason=str(cause) if cause else None)
    try:
        score = measure(job, search.metric)
        met_goal = search.goal is not None and holds(job, search.goal)
    except Unmeasured as error:
        return replace(trial, state=State.FAILED, reason=str(error))
    if not math.isfinite(score):
        return replace(trial, state=State.FAILED, reason=f"{search.metric} is {score}")
    return replace(trial, state=State.SUCCESS, score=score, met_goal=met_goal)


def count(sweep: Sweep, before: Trial | None, trial: Trial) -> Sweep:
    """The sweep, with a trial that is new or has changed."""
    status = sweep.status
    counts = Counter(status.counts) + Counter([trial.state]) - Counter([before.state] if before else [])
    status = replace(status, counts=dict(counts))
    if trial.score is not None:
        status = replace(status, best=ranked(sweep.search, [trial, status.best or trial])[0])
    if trial.met_goal and status.winner is None:
        status = replace(status, winner=trial.number)
    if trial.state in (State.FAILED, State.TIMEOUT):
        status = replace(status, last_failure=f"trial {trial.number}: {trial.reason}")
    return replace(sweep, status=status)


def conclude(sweep: Sweep, now: float, *, stop: bool = False) -> Sweep:
    """Decide whether the sweep ends. From then on its open trials are to be stopped."""
    status = sweep.status
    ending = status.ending or _ending(sweep, now) or ("stopped" if stop else None)
    ended = now if ending and not status.open and status.ended is None else status.ended
    return replace(sweep, status=replace(status, ending=ending, ended=ended))


def next_trial(sweep: Sweep, now: float) -> Trial | None:
    """The trial to submit now, if there is room for one."""
    status, search = sweep.status, sweep.search
    if status.ending or _ending(sweep, now) or status.open >= search.max_running or status.submitted >= search.trials:
        return None
    return Trial(status.submitted + 1, search.point(status.submitted + 1), State.WAITING)


def ranked(search: Search, trials: Iterable[Trial]) -> list[Trial]:
    """Best first, and the earlier of two equals. Then the open ones, and last those that ended without a score."""
    sign = -1 if search.maximize else 1
    return sorted(trials, key=lambda t: (math.inf if t.score is None else sign * t.score, t.state.ended, t.number))


def why_ended(sweep: Sweep) -> str | None:
    status, search = sweep.status, sweep.search
    match status.ending:
        case None:
            return None
        case "stopped":
            return "a user stopped the sweep"
        case "goal":
            return f"trial {status.winner} met the goal {search.goal}"
        case "failures":
            return f"the limit on failed trials, {search.max_failures}, was reached; {status.last_failure}"
        case "budget":
            text = f"the budget of {search.budget_seconds:.15g} s ran out"
        case "exhausted":
            text = "every trial has ended"
    if status.best is None:
        return f"{text}, and no trial has a score" + (f"; {status.last_failure}" if status.last_failure else "")
    return f"{text}, and no trial met the goal {search.goal}" if search.goal and status.winner is None else text


def _ending(sweep: Sweep, now: float) -> Ending | None:
    status, search = sweep.status, sweep.search
    if status.winner is not None:
        return "goal"
    if search.max_failures is not None and status.failures >= search.max_failures:
        return "failures"
    if status.submitted >= search.trials and not status.open:
        return "exhausted"
    if search.budget_seconds is not None and now >= status.created + search.budget_seconds:
        return "budget"
    return None
