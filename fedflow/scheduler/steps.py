"""The coordinator's decisions: which components run, which start again, and how the job ends."""

from dataclasses import replace
from typing import Any

from fedflow.scheduler import deadlock, dropouts
from fedflow.scheduler.admission import is_admitted
from fedflow.spec import conditions
from fedflow.spec.attempt import Attempt
from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, Step, halt, with_status, with_step
from fedflow.spec.plan import Component
from fedflow.spec.states import DONE, State

MAX_RESTARTS = 10
LONGEST_BACK_OFF = 3600.0
# The faults that are nobody's mistake, and whether each counts towards MAX_RESTARTS.
_RESTARTED = {"lost": 1, "slot_released": 0}


def conclude(job: Job, now: float) -> Job:
    """Read each running component's result off its members' attempts."""
    for component in job.plan.components:
        step = job.status.steps[component.name]
        if step.state is State.RUNNING and job.status.outcome is None:
            job = _conclude(job, component, step, now)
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
    if job.status.outcome is not None or job.gates or not is_admitted(job):
        return job
    if job.status.state is State.WAITING:
        job = with_status(job, state=State.RUNNING, started=job.status.started or max(now, job.created))
    for component in job.plan.components:
        if job.status.outcome is None and is_next(job, component):
            job = _start(job, component, job.status.steps[component.name], now)
    return job


def is_next(job: Job, component: Component) -> bool:
    steps = job.status.steps
    return steps[component.name].state is State.WAITING and all(steps[n].state in DONE for n in component.upstream)


def after_reboot(job: Job, now: float) -> Job:
    """A site's machine restarted, and lost the letters that it held, perhaps of attempts that had succeeded there."""
    job = conclude(job, now)
    for name, step in job.status.steps.items():
        if step.state is State.RUNNING:
            job = with_step(job, name, _again(step))
    return job


def _start(job: Job, component: Component, step: Step, now: float) -> Job:
    name, steps = component.name, job.status.steps
    try:
        bypassed = any(steps[earlier].bypassed for earlier in component.upstream)
        bypassed = bypassed or (component.when is not None and not conditions.holds(job, component.when))
    except conditions.Unmeasured as error:
        return _fail(job, name, step, Cause("unmeasured", job.own_party, None, name, str(error)))
    if bypassed or not job.runners(component):
        return with_step(job, name, replace(step, state=State.SKIPPED, bypassed=bypassed))
    running = sum(other.state is State.RUNNING for other in steps.values())
    gone = all(a.state.ended for a in job.attempts if a.component == name and a.number < step.attempt)
    due = (step.not_before is None or now >= step.not_before) and (step.looked or not job.plan.reuse)
    if running < (job.plan.parallelism or len(steps)) and gone and due:
        return with_step(job, name, replace(step, state=State.RUNNING, not_before=None))
    return job


def _conclude(job: Job, component: Component, step: Step, now: float) -> Job:
    runners = frozenset(job.runners(component))
    name, number = component.name, step.attempt
    current = [a for a in job.attempts if a.component == name and a.number == number and a.member in runners]
    if failed := [attempt for attempt in current if attempt.state is State.FAILED]:
        cause = min(failed, key=_first_cause).cause or Cause("module_error", failed[0].member.party)
        return _after_failure(job, component, step, cause, now)
    if {attempt.member for attempt in current if attempt.state is State.SUCCESS}.issuperset(runners):
        return with_step(job, component.name, replace(step, state=State.SUCCESS))
    stuck = deadlock.find(current)
    if any(attempt.state is State.CANCELED and attempt.cause for attempt in current):
        # A member left at a checkpoint. The rest go on until they have saved it too, and then leave or wait in vain.
        over = stuck is not None or all(attempt.state.ended for attempt in current)
        return with_step(job, component.name, _again(step)) if over else job
    return _after_failure(job, component, step, stuck, now) if stuck else job


def _after_failure(job: Job, component: Component, step: Step, cause: Cause, now: float) -> Job:
    name, policy = component.name, component.policy
    if cause.code == "changed" and step.origin:
        return (
            _fail(job, name, step, cause) if step.origin.required else with_step(job, name, _again(step, origin=None))
        )
    if cause.code in _RESTARTED and (restarts := step.restarts + _RESTARTED[cause.code]) <= MAX_RESTARTS:
        return with_step(job, name, _again(step, restarts=restarts))
    if step.retries < policy.retries:
        delay = max(policy.retry_delay, min(policy.retry_delay * 2**step.retries, LONGEST_BACK_OFF))
        return with_step(job, name, _again(step, retries=step.retries + 1, not_before=now + delay))
    return dropouts.after_failure(job, component, cause) or _fail(job, name, step, cause)


def _again(step: Step, **changes: Any) -> Step:
    return replace(step, attempt=step.attempt + 1, state=State.WAITING, **changes)


def _fail(job: Job, name: str, step: Step, cause: Cause) -> Job:
    state = State.TIMEOUT if cause.code == "task_timeout" else State.FAILED
    return halt(with_step(job, name, replace(step, state=state)), state, cause)


def _first_cause(attempt: Attempt) -> tuple[bool, float]:
    return attempt.cause is not None and attempt.cause.code in _RESTARTED, attempt.ended or 0.0
