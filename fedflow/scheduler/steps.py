"""The coordinator's decisions: which components run, which start again, and how the job ends."""

from dataclasses import replace

from fedflow.scheduler import deadlock
from fedflow.scheduler.admission import is_admitted
from fedflow.spec.job import Attempt, Job, Step, halt, with_status
from fedflow.spec.plan import Component
from fedflow.spec.states import DONE, State

MAX_RESTARTS = 10
# The faults that are nobody's mistake, and whether each counts towards MAX_RESTARTS.
_RESTARTED = {"lost": 1, "slot_released": 0}


def conclude(job: Job) -> Job:
    """Read each running component's result off its members' attempts."""
    for component in job.plan.components:
        step = job.status.steps[component.name]
        if step.state is State.RUNNING and job.status.outcome is None:
            job = _conclude(job, component, step)
    if all(step.state in DONE for step in job.status.steps.values()):
        job = halt(job, State.SUCCESS, None)
    outcome = job.status.outcome
    if outcome is None:
        return job
    interrupted = State.TIMEOUT if outcome.state is State.TIMEOUT else State.CANCELED
    ends = {State.WAITING: State.CANCELED, State.RUNNING: interrupted}
    steps = {name: replace(step, state=ends.get(step.state, step.state)) for name, step in job.status.steps.items()}
    return with_status(job, steps=steps)


def start(job: Job, now: float) -> Job:
    """Order every component whose inputs are ready to run, once all sites hold their slots."""
    if job.status.outcome is not None or not is_admitted(job):
        return job
    if job.status.state is State.WAITING:
        job = with_status(job, state=State.RUNNING, started=max(now, job.created))
    for component in job.plan.components:
        steps = job.status.steps
        step = steps[component.name]
        if step.state is not State.WAITING or any(steps[name].state not in DONE for name in component.upstream):
            continue
        running = sum(other.state is State.RUNNING for other in steps.values())
        if not component.runners:
            job = _with_step(job, component, replace(step, state=State.SKIPPED))
        elif running < (job.plan.parallelism or len(steps)) and _earlier_attempts_are_gone(job, component, step):
            job = _with_step(job, component, replace(step, state=State.RUNNING))
    return job


def after_reboot(job: Job) -> Job:
    """A site's machine restarted, and lost the letters that it held, perhaps of attempts that had succeeded there."""
    job = conclude(job)
    for component in job.plan.components:
        step = job.status.steps[component.name]
        if step.state is State.RUNNING:
            job = _with_step(job, component, replace(step, attempt=step.attempt + 1, state=State.WAITING))
    return job


def _conclude(job: Job, component: Component, step: Step) -> Job:
    current = [a for a in job.attempts if a.component == component.name and a.number == step.attempt]
    failed = sorted((a for a in current if a.state is State.FAILED), key=_first_cause)
    if not failed:
        succeeded = {attempt.member for attempt in current if attempt.state is State.SUCCESS}
        if succeeded.issuperset(component.runners):
            return _with_step(job, component, replace(step, state=State.SUCCESS))
        if (cause := deadlock.find(current)) is None:
            return job
    else:
        cause = failed[0].cause
    if cause and cause.code in _RESTARTED and (restarts := step.restarts + _RESTARTED[cause.code]) <= MAX_RESTARTS:
        return _with_step(job, component, Step(step.attempt + 1, State.WAITING, restarts))
    return halt(_with_step(job, component, replace(step, state=State.FAILED)), State.FAILED, cause)


def _first_cause(attempt: Attempt) -> tuple[bool, float]:
    return attempt.cause is not None and attempt.cause.code in _RESTARTED, attempt.ended or 0.0


def _earlier_attempts_are_gone(job: Job, component: Component, step: Step) -> bool:
    return all(a.state.ended for a in job.attempts if a.component == component.name and a.number < step.attempt)


def _with_step(job: Job, component: Component, step: Step) -> Job:
    return with_status(job, steps={**job.status.steps, component.name: step})
