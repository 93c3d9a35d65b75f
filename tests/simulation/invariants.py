"""What must hold at every moment, and what must hold once the faults have healed."""

from collections import Counter
from dataclasses import dataclass, field, replace

from fedflow.scheduler import steps
from fedflow.scheduler.admission import is_admitted
from fedflow.spec.states import DONE, State, is_legal
from tests.simulation import workload

_NO_RETRY = {"lost", "slot_released"}


class Violation(AssertionError):
    """Its arguments are the invariant, and what broke it."""


@dataclass
class Account:
    """Of one run at one site, kept apart from the scheduler's own counts."""

    seconds_left: float
    at: float
    retries: Counter = field(default_factory=Counter)
    retry_due: dict = field(default_factory=dict)


def require(holds, invariant, *evidence):
    if not holds:
        raise Violation(invariant, *evidence)


def start_run(machine, job):
    machine.accounts[job.id] = Account(job.status.deadline - machine.now, machine.now)


def check_launch(machine, job, key):
    require(key not in machine.exits and key not in machine.tasks, "an attempt is launched once", key)
    require(all(other[:3] != key[:3] for other in machine.tasks), "no task runs twice at once", key)
    for name in job.plan.component(key.component).upstream:
        require(_has_run(machine.world, job, name), "a task starts after its inputs are made", key)
    require(key.component not in workload.bypassed(job.plan), "no task runs if its condition is false", key)
    require(key.member.party not in job.dropped, "a dropped party starts nothing", key)
    if not (component := job.plan.component(key.component)).independent:
        members = job.runners(component)
        first = machine.world.members.setdefault((job.id, key.component, key.attempt), members)
        require(first == members, "an attempt has one set of members", key)
        least = component.quorum.parties if component.quorum else len(component.runners)
        require(len(members) >= least, "no component runs with too few members", key)


def check_machine(machine):
    for key, task in machine.tasks.items():
        status = machine.store.jobs[key.job_id].status
        require(status.reservation.held and status.slots, "nothing runs without a held reservation", key)
        require(not status.state.ended, "nothing of an ended job runs", key)
        require(status.run == task.run_number, "nothing of an earlier run runs", key)


def check_tick(machine, before, after):
    granted = [job for job in after if job.status.slots > before[job.id].status.slots]
    if granted:  # jobs keep what they hold when the slots are lowered
        used = sum(job.status.slots for job in machine.store.jobs.values())
        require(used <= machine.slots, "no site exceeds its slots", machine.party)
    for job in granted:
        require(job.status.slots == min(job.plan.cores, machine.slots), "a job gets the slots it needs", job.id)
        running = (before[job.id].status.state if job.coordinating else machine.told_states[job.id]) == State.RUNNING
        require(running or machine.lets_in(job), "nothing starts in a paused queue", job.id, machine.party)
    for job in after:
        if job.coordinating and job.plan.reuse and not job.gates and is_admitted(before[job.id]):
            ready = [c for c in job.plan.components if steps.is_next(before[job.id], c) and steps.is_next(job, c)]
            if not all(job.status.steps[c.name].looked for c in ready):
                machine.world.note("transition", "step waits for a job that makes its output", job.id)


def check_change(machine, before, after):
    old, new = before.status, after.status
    _check_times(after.id, after.created, new.started, new.ended)
    _check_attempts(before, after)
    if new.run != old.run:
        require(new.run > old.run and new.state is State.WAITING, "a rerun starts by waiting", after.id)
        start_run(machine, after)
        return
    _check_move(old.state, new.state, after.id)
    if old.confirmed:
        require(replace(old.outcome, force=new.outcome.force) == new.outcome, "no end state changes", after.id)
    require(not (old.outcome and old.outcome.force) or new.outcome.force, "force is never taken back", after.id)
    for was, now in [(old, new), *zip(old.followers.values(), new.followers.values(), strict=True)]:
        require(was.heard is None or was.heard <= now.heard, "old news never replaces newer", after.id)
    require(old.dropped == new.dropped[: len(old.dropped)], "a dropped party stays dropped", after.id)
    machine.world.dropped.update((after.id, party) for party in after.dropped)
    require(after.coordinator not in after.dropped, "the coordinator is never dropped", after.id)
    for name, step in old.steps.items():
        require(not step.state.ended or step.state is new.steps[name].state, "no end state changes", after.id, name)
    running = sum(step.state is State.RUNNING for step in new.steps.values())
    require(running <= (after.plan.parallelism or running), "no job exceeds its parallelism", after.id)
    _check_clock(machine, before, after)
    if not after.coordinating:
        return
    if new.state is State.RUNNING and old.state is not State.RUNNING:
        require(machine.lets_in(after), "nothing starts in a paused queue", after.id, machine.party)
    for name, step in new.steps.items():
        if step is not old.steps[name]:
            _check_step(machine, before, after, name)
    if new.outcome and not old.outcome:
        _check_outcome(machine.world, after)


def check_healed(world):
    for job_id, orders in world.orders.items():
        own = world.machines[orders[0].plan.initiator.party].store.jobs[job_id]
        known = {attempt.key: attempt.state for attempt in own.attempts}
        for party, job in world.copies(job_id).items():
            status = job.status
            require(status.state.ended, "every job ends", job_id, party, status.state)
            require(not (status.reservation.held or status.slots), "nothing stays reserved", job_id, party)
            require(status.phase == "closed", "every job is closed", job_id, party)
            if status.run != own.status.run:
                unheard = not own.status.followers[party].told or orders[-1].refused_by == party
                require(unheard or job_id in world.machines[party].store.removed, "all parties rerun", job_id, party)
                continue
            require(status.state is own.status.state, "all parties agree", job_id, party)
            for attempt in job.attempts:
                require(attempt.state.ended, "every attempt ends", job_id, party, attempt)
                forgotten = job_id in world.machines[party].store.removed and attempt.started is None
                never_ran = {known.get(attempt.key, State.SKIPPED), attempt.state} <= {State.SKIPPED, State.CANCELED}
                agreed = known.get(attempt.key) is attempt.state or forgotten or (never_ran and not attempt.started)
                agreed = agreed or (job_id, party) in world.dropped  # the coordinator did not wait to hear
                require(agreed, "all parties agree on attempts", job_id, attempt)


def _check_attempts(before, after):
    if before.attempts is after.attempts:
        return
    earlier = {attempt.key: attempt for attempt in before.attempts}
    for attempt in after.attempts:
        if (was := earlier.pop(attempt.key, None)) is not attempt:
            _check_move(was.state if was else State.WAITING, attempt.state, after.id, attempt)
            _check_times(attempt, attempt.created, attempt.started, attempt.ended)
    require(not earlier, "no attempt is forgotten", after.id, earlier)


def _check_clock(machine, before, after):
    account, outcome = machine.accounts[after.id], after.status.outcome
    if not (before.gates and before.is_resting):
        account.seconds_left -= machine.now - account.at
    account.at = machine.now
    if outcome and outcome.cause and not before.status.outcome and after.status.confirmed == after.coordinating:
        timed_out = (outcome.cause.code, outcome.cause.party) == ("timeout", machine.party)
        require(not timed_out or account.seconds_left < 0.001, "the timeout does not count while gated", after.id)


def _check_step(machine, before, job, name):
    world, account, policy = machine.world, machine.accounts[job.id], job.plan.component(name).policy
    old, new = before.status.steps[name], job.status.steps[name]
    require(new.retries <= policy.retries, "retries never exceed the policy", job.id, name)
    if new.attempt > old.attempt and _boots(before) == _boots(job):
        failed = (a for a in job.attempts if a.key[::2] == (name, old.attempt) and a.state is State.FAILED)
        codes = {a.cause.code for a in failed} - _NO_RETRY
        if codes and "changed" not in codes and (before.dropped == job.dropped or new.retries > old.retries):
            account.retry_due[name] = machine.now + policy.retry_delay * 2 ** account.retries[name]
            account.retries[name] += 1
            require(account.retries[name] <= policy.retries, "retries never exceed the policy", job.id, name)
    if (new.attempt, new.state) == (old.attempt, old.state):
        return
    if new.state is State.RUNNING:
        order = world.order(job)
        late = any(due > world.clock for due in order.tables_due.values())
        early = job.plan.after and job.plan.after not in world.succeeded
        require(not (job.gates or order.held or late or early), "nothing starts behind a gate", job.id, name)
        require(machine.now >= account.retry_due.pop(name, 0), "a retry waits for its back-off", job.id, name)
    elif new.state is State.SUCCESS:
        require(_has_run(world, job, name), "a component succeeds only if all its tasks did", job.id, name)
        makers = {site.origins.get(key) for site, key in _tasks(world, job, name)}
        require(len(makers) == 1, "all members take outputs from one origin or none", job.id, name, makers)
        require(not (old.origin and old.origin.required) or None not in makers, "a required origin is used", job.id)
    elif new.state is State.SKIPPED:
        skips = name in workload.bypassed(job.plan) or not job.plan.component(name).runners
        require(skips, "a component is skipped only for a reason", job.id, name)
    if old.origin and old.origin.required:
        require(new.origin == old.origin, "a required origin is used", job.id, name)


def _check_outcome(world, job):
    order, outcome = world.order(job), job.status.outcome
    if outcome.state is State.SUCCESS:
        whole = all(step.state in DONE for step in job.status.steps.values())
        require(whole and not (order.refused_by or order.table_missing_at), "a job succeeds only if whole", job.id)
        world.succeeded.add(job.id)
        return
    code, name = outcome.cause.code, outcome.cause.component
    if code in ("module_error", "task_timeout", "lost"):
        spent = job.status.steps[name].retries == job.plan.component(name).policy.retries
        require(spent, "a job fails only once its retries are used up", job.id, outcome)
    if code == "lost":
        lost = {a.number for a in job.attempts if a.component == name and a.cause and a.cause.code == "lost"}
        require(len(lost) > steps.MAX_RESTARTS, "a lost task starts again up to the cap", job.id, outcome)
    else:
        invariant = "no false deadlock" if code == "deadlock" else "a sound job succeeds"
        require(code in order.excuses or _is_explained(world, job, outcome.cause), invariant, job.id, outcome)


def _is_explained(world, job, cause):
    if cause.code == "unmeasured":
        measured = job.plan.component(job.plan.component(cause.component).when.metric.component)
        return not any(job.hosts(member.party) for member in measured.runners)
    if cause.code == "after_failed":
        earlier = world.machines[job.party].store.jobs.get(job.plan.after)
        return earlier is None or (earlier.shown_state.ended and earlier.shown_state is not State.SUCCESS)
    return cause.code == "outputs_missing" and job.id in world.machines[cause.party].store.removed


def _tasks(world, job, name):
    """Of the attempt that counts, each with its machine."""
    number = job.status.steps[name].attempt
    return [(world.machines[m.party], (job.id, name, m, number)) for m in job.runners(job.plan.component(name))]


def _has_run(world, job, name):
    return all(key in site.exits and site.exits[key].code is None for site, key in _tasks(world, job, name))


def _boots(job):
    return [job.status.boot, *(follower.boot for follower in job.status.followers.values())]


def _check_move(before, after, *evidence):
    invariant = "no end state changes" if before.ended else "every transition is legal"
    require(before is after or is_legal(before, after), invariant, before, after, *evidence)


def _check_times(subject, *times):
    known = [time for time in times if time is not None]
    require(known == sorted(known), "no duration is negative", subject, times)
