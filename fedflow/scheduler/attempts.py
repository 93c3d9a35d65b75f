"""Every site's decisions about its own attempts: make them follow the coordinator's orders."""

from dataclasses import replace

from fedflow.spec.attempt import Attempt, Exit, Traffic
from fedflow.spec.causes import Cause
from fedflow.spec.job import APPROVAL, Job
from fedflow.spec.states import State


def is_wanted(job: Job, attempt: Attempt) -> bool:
    """False for an attempt that should be stopped, or never started."""
    return attempt.cause is None and _is_ordered(job, attempt)


def follow(job: Job, now: float) -> Job:
    attempts = (*job.attempts, *_new_attempts(job, now))
    # Other sites' attempts are most of a large job's. Until something is skipped or given up, only reports move them.
    skipped = any(step.state is State.SKIPPED for step in job.status.steps.values())
    others = () if skipped or job.status.outcome or job.dropped else job.status.followers
    followed = tuple(a if a.member.party in others or a.state.ended else _follow(job, a, now) for a in attempts)
    return job if followed == job.attempts else replace(job, attempts=followed)


def record_exit(job: Job, attempt: Attempt, exit: Exit, now: float) -> Job:
    cause = (
        Cause(exit.code, attempt.member.party, attempt.member.role, attempt.component, exit.detail)
        if exit.code
        else None
    )
    if exit.code is None:
        state = State.SUCCESS
    elif exit.code == "suspended":
        state = State.CANCELED
    elif exit.code != "lost":
        state = State.FAILED
    elif _is_ordered(job, attempt):
        state, cause = State.FAILED, attempt.cause or cause
    else:  # it ended because this site stopped it
        timed_out = job.status.outcome is not None and job.status.outcome.state is State.TIMEOUT
        state, cause = State.TIMEOUT if timed_out else State.CANCELED, None
    ended = replace(_end(attempt, state, now), cause=cause, cost=exit.cost, traffic=exit.traffic)
    return _with(job, replace(ended, outputs=exit.outputs, scores=exit.scores, fingerprint=exit.fingerprint))


def record_wait(job: Job, attempt: Attempt, traffic: Traffic | None, pending: bool) -> Job:
    waiting = replace(attempt, traffic=traffic, pending=pending)
    return job if waiting == attempt else _with(job, waiting)


def is_on_standby(job: Job, component: str) -> bool:
    """Some member waits for a machine, which must not use up the others' timeout."""
    return job.status.steps[component].pending or bool(job.pending_members(component))


def _is_ordered(job: Job, attempt: Attempt) -> bool:
    step = job.status.steps[attempt.component]
    current = attempt.number == step.attempt and not step.state.ended
    return current and job.status.outcome is None and attempt.member.party not in job.dropped


def _with(job: Job, attempt: Attempt) -> Job:
    return replace(job, attempts=tuple(attempt if other.key == attempt.key else other for other in job.attempts))


def _new_attempts(job: Job, now: float) -> list[Attempt]:
    """One for each number up to the ordered one, so that a site that missed an order still accounts for it."""
    new: list[Attempt] = []
    for component in job.plan.components:
        ordered = job.status.steps[component.name].attempt
        for part in component.parts if ordered else ():
            latest = job.latest(component.name, part.member)
            if latest and part.run:
                numbers = range(latest.number + 1, ordered + 1)
                new += (Attempt(component.name, part.member, number, State.WAITING, now) for number in numbers)
            elif latest and latest.number < ordered and latest.state is not State.SKIPPED:  # a rerun turned it off
                new.append(Attempt(component.name, part.member, ordered, State.SKIPPED, now))
    return new


def _follow(job: Job, attempt: Attempt, now: float) -> Attempt:
    member, step = attempt.member, job.status.steps[attempt.component]
    if (step.state, step.attempt, attempt.state) == (State.SKIPPED, attempt.number, State.WAITING):
        return replace(attempt, state=State.SKIPPED)
    if not job.hosts(member.party):
        follower = job.status.followers[member.party]
        will_not_report = job.status.outcome is not None and (follower.closed or not follower.told)
        return _end(attempt, State.CANCELED, now) if will_not_report or member.party in job.dropped else attempt
    if attempt.state is not State.WAITING:
        return attempt
    if not is_wanted(job, attempt):
        return _end(attempt, State.CANCELED, now)
    if step.state is not State.RUNNING:
        return attempt
    if not job.status.reservation.held:
        # Waiting for slots here, while the other members hold theirs, would break the order that prevents deadlock.
        cause = Cause("slot_released", member.party, member.role, attempt.component)
        return replace(_end(attempt, State.FAILED, now), cause=cause)
    if any(other.component == attempt.component and other.member == member for other in job.running_here):
        return attempt
    if APPROVAL in job.status.gates:  # a rerun can inherit slots, and a coordinator can order what it likes
        detail = "the coordinator ordered it while the job waits for approval"
        cause = Cause("refused", member.party, member.role, attempt.component, detail)
        return replace(_end(attempt, State.FAILED, now), cause=cause)
    return replace(attempt, state=State.RUNNING, started=max(now, attempt.created))


def _end(attempt: Attempt, state: State, now: float) -> Attempt:
    return replace(attempt, state=state, ended=max(now, attempt.started or attempt.created))
