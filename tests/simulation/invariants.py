"""What must hold at every moment, and what must hold once the faults have healed."""

from fedflow.scheduler.steps import MAX_RESTARTS
from fedflow.spec.states import DONE, State, is_legal


class Violation(AssertionError):
    """Its arguments are the invariant, and what broke it."""


def require(holds, invariant, *evidence):
    if not holds:
        raise Violation(invariant, *evidence)


def check_launch(machine, key):
    require(key not in machine.exits and key not in machine.tasks, "an attempt is launched once", key)
    require(all(other[:3] != key[:3] for other in machine.tasks), "no task runs twice at once", key)
    job_id, name, _, _ = key
    plan = machine.world.orders[job_id].plan
    for upstream in plan.component(name).upstream:
        require(_has_run(machine.world, job_id, upstream), "a task starts after its inputs are made", key)


def check_machine(machine):
    jobs = machine.store.jobs
    require(sum(job.status.slots for job in jobs.values()) <= machine.slots, "no site exceeds its slots", machine.party)
    for key in machine.tasks:
        job = jobs[key[0]]
        held = job.status.reservation.held and job.status.slots == min(job.plan.cores, machine.slots)
        require(held, "nothing runs without a held reservation", key)
        require(not job.status.state.ended, "nothing of an ended job runs", key)


def check_change(world, before, after):
    old, new = before.status, after.status
    _check_move(old.state, new.state, after.id)
    _check_times(after.id, after.created, new.started, new.ended)
    require(not old.confirmed or old.outcome == new.outcome, "no end state changes", after.id, new.outcome)
    for was, now in [(old, new), *zip(old.followers.values(), new.followers.values(), strict=True)]:
        require(was.heard is None or was.heard <= now.heard, "old news never replaces newer", after.id)
    earlier = {attempt.key: attempt for attempt in before.attempts}
    for attempt in after.attempts:
        if (was := earlier.pop(attempt.key, None)) is not attempt:
            _check_move(was.state if was else State.WAITING, attempt.state, after.id, attempt)
            _check_times(attempt, attempt.created, attempt.started, attempt.ended)
    require(not earlier, "no attempt is forgotten", after.id, earlier)
    for name, step in old.steps.items():
        require(not step.state.ended or step.state is new.steps[name].state, "no end state changes", after.id, name)
    running = sum(step.state is State.RUNNING for step in new.steps.values())
    require(running <= (after.plan.parallelism or running), "no job exceeds its parallelism", after.id)
    if after.coordinating and new.outcome and not old.outcome:
        _check_outcome(world, after)


def check_healed(world):
    for job_id, order in world.orders.items():
        copies = {party: m.store.jobs[job_id] for party, m in world.machines.items() if job_id in m.store.jobs}
        states = {party: job.status.state for party, job in copies.items()}
        require(all(state.ended for state in states.values()), "every job ends", job_id, states)
        require(len(set(states.values())) == 1, "all parties agree", job_id, states)
        known = {attempt.key: attempt.state for attempt in copies[order.plan.initiator.party].attempts}
        for party, job in copies.items():
            status = job.status
            require(not (status.reservation.held or status.slots), "nothing stays reserved", job_id, party)
            require(status.phase == "closed", "every job is closed", job_id, party)
            for attempt in job.attempts:
                require(attempt.state.ended, "every attempt ends", job_id, party, attempt)
                require(known.get(attempt.key) is attempt.state, "all parties agree on attempts", job_id, attempt)


def _check_outcome(world, job):
    order, outcome = world.orders[job.id], job.status.outcome
    if outcome.state is State.SUCCESS:
        whole = all(s.state in DONE and _has_run(world, job.id, name) for name, s in job.status.steps.items())
        require(whole and not order.doomed, "a job succeeds only if all its tasks did", job.id)
    elif outcome.cause.code == "lost":
        name = outcome.cause.component
        lost = {a.number for a in job.attempts if a.component == name and a.cause and a.cause.code == "lost"}
        require(len(lost) > MAX_RESTARTS, "a lost task starts again up to the cap", job.id, outcome)
    else:
        invariant = "no false deadlock" if outcome.cause.code == "deadlock" else "a sound job succeeds"
        require(outcome.cause.code in order.excuses, invariant, job.id, outcome)


def _has_run(world, job_id, name):
    """Whether all of the component's tasks have really succeeded, in one attempt."""
    numbers = [
        {
            key[3]
            for key, exit in world.machines[member.party].exits.items()
            if exit.code is None and key[:3] == (job_id, name, member)
        }
        for member in world.orders[job_id].plan.component(name).runners
    ]
    return not numbers or bool(set.intersection(*numbers))


def _check_move(before, after, *evidence):
    invariant = "no end state changes" if before.ended else "every transition is legal"
    require(before is after or is_legal(before, after), invariant, before, after, *evidence)


def _check_times(subject, *times):
    known = [time for time in times if time is not None]
    require(known == sorted(known), "no duration is negative", subject, times)
