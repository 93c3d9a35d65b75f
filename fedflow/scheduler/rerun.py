"""Open a job that has ended for another run, which keeps what succeeded and opens new attempts for the rest."""

from collections.abc import Collection
from dataclasses import replace

from fedflow.scheduler import attempts
from fedflow.spec.job import Follower, Job, Reservation, Status, Step
from fedflow.spec.plan import Plan
from fedflow.spec.states import DONE


def afresh(job: Job, plan: Plan, named: Collection[str]) -> frozenset[str]:
    """The components that start over: those named, changed in `plan` or done without a member, and all that follow."""
    changed = [new.name for new in plan.components if new != job.plan.component(new.name)]
    missed = [
        component.name
        for component in job.plan.components
        for member in component.runners
        if member.party in job.dropped and (last := job.latest(component.name, member)) and last.state not in DONE
    ]
    return plan.downstream([*named, *changed, *missed])


def order(job: Job, plan: Plan, named: Collection[str], now: float) -> Job:
    """At the coordinator, for a job that is closed. What merely did not finish goes on from its checkpoints."""
    fresh, steps = afresh(job, plan, named), {}
    for name, step in job.status.steps.items():
        if name in fresh:
            step = Step(step.attempt + 1, first_attempt=step.attempt + 1, looked=name in named)
        elif step.state not in DONE:
            step = Step(step.attempt + 1, first_attempt=step.first_attempt)
        steps[name] = step
    followers = {party: Follower() for party in job.status.followers}
    status = Status(steps, now + plan.timeout, followers=followers, run=job.status.run + 1, queued=now)
    return attempts.follow(replace(job, plan=plan, status=status), now)


def follow(job: Job, plan: Plan, run: int, steps: dict[str, Step], now: float, remaining: float) -> Job:
    """At another site. Should anything of the last run be left, it keeps its slots until it is gone."""
    reservation, slots = Reservation(held=job.status.reservation.held), job.status.slots
    status = Status(steps, now + remaining, phase="active", reservation=reservation, slots=slots, run=run, queued=now)
    return replace(job, plan=plan, status=status)
