"""What a site makes of the snapshots and reports that it receives."""

from dataclasses import replace

from fedflow.scheduler import rerun, steps
from fedflow.scheduler.protocol import Notice, Order, Progress, Report, Snapshot
from fedflow.spec.attempt import Attempt, Cost, Traffic
from fedflow.spec.causes import Cause, printable
from fedflow.spec.job import Job, Origin, Outcome, Step, halt, new_job, with_status
from fedflow.spec.members import Member
from fedflow.spec.plan import Plan
from fedflow.spec.states import State, is_legal

_WITHDRAWALS = ("stopped", "revoked", "erased")  # a dropped party's rows are still in the model, so these end the job


def introduce(ended: Job | None, plan: Plan, snapshot: Snapshot, party: int | None, now: float) -> Job:
    """The job that a snapshot's documents describe: a new one, or another run of one that this site has."""
    if ended is None:
        return with_status(new_job(snapshot.job_id, plan, party, now, snapshot.remaining_seconds), run=snapshot.run)
    shapes = [{c.name: [part.member for part in c.parts] for c in each.components} for each in (plan, ended.plan)]
    if shapes[0] != shapes[1] or snapshot.steps.keys() != shapes[0].keys():
        raise ValueError("a rerun cannot change the job's components or members")
    ordered = {name: _step(order) for name, order in snapshot.steps.items()}
    return rerun.follow(ended, plan, snapshot.run, ordered, now, snapshot.remaining_seconds)


def take_snapshot(job: Job, snapshot: Snapshot, now: float) -> Job:
    """The caller has checked that it came from the job's coordinator."""
    status = job.status
    if snapshot.run == status.run and snapshot.ending and not snapshot.steps:  # see `telling.disowning`
        return with_status(halt(job, State.FAILED, Cause("restored", job.coordinator)), confirmed=True)
    if snapshot.run != status.run or (status.heard is not None and snapshot.stamp < status.heard):
        return job
    force = bool(snapshot.ending and snapshot.ending.force) or bool(status.outcome and status.outcome.force)
    if status.confirmed:
        return halt(job, State.CANCELED, None, force=force)
    if snapshot.steps.keys() != status.steps.keys():
        return halt(
            job, State.FAILED, Cause("refused", job.own_party, detail="the coordinator changed the job's graph")
        )
    job = with_status(
        job,
        heard=snapshot.stamp,
        steps={name: _step(order) for name, order in snapshot.steps.items()},
        told_gates=frozenset(snapshot.gates),
        dropped=tuple(_with_own_detail(job, notice) for notice in snapshot.dropped),
        reservation=replace(status.reservation, asked=snapshot.asked),
    )
    if snapshot.started and status.started is None:
        job = with_status(job, started=max(now, job.created))
    if snapshot.state == "waiting" and status.state is State.RUNNING:
        job = with_status(job, state=State.SUSPENDED)  # it missed that; the next snapshot brings it to `waiting`
    elif snapshot.state and is_legal(status.state, State(snapshot.state)):
        job = with_status(job, state=State(snapshot.state))
    if snapshot.ending:
        notice = snapshot.ending.notice
        outcome = Outcome(State(snapshot.ending.state), _with_own_detail(job, notice) if notice else None, force)
        job = with_status(job, outcome=outcome, confirmed=True)
    return job


def take_report(job: Job, party: int, report: Report, now: float) -> Job:
    """Whatever a report says counts for its sender's members only."""
    follower = job.status.followers.get(party)
    if follower is None or report.run != job.status.run:
        return job
    if report.closed and follower.heard:  # a refusal has no revision, and a job that was removed starts again from 0
        report = report.model_copy(update={"stamp": max(follower.heard, report.stamp)})
    if follower.heard is not None and report.stamp < follower.heard:
        return job
    reservation = replace(
        follower.reservation, ready=report.ready, held=report.held, barred=report.barred, capped=report.capped
    )
    rebooted = follower.boot not in (None, report.boot)
    follower = replace(follower, heard=report.stamp, reservation=reservation, closed=report.closed, boot=report.boot)
    follower = replace(follower, gates=frozenset(() if party in job.dropped else report.gates))
    job = with_status(job, followers={**job.status.followers, party: follower})

    told = {(p.component, Member(p.role, party), p.number): p for p in report.attempts}
    attempts = tuple(
        _merge(a, told[a.key], now) if a.member.party == party and a.key in told else a for a in job.attempts
    )
    job = job if attempts == job.attempts else replace(job, attempts=attempts)

    code = report.ending.notice.code if report.ending and report.ending.notice else None
    if party in job.dropped and code not in _WITHDRAWALS:
        return job
    if report.ending and report.ending.state != "success":
        notice = report.ending.notice or Notice(code="refused", party=party)
        reason = printable(report.reason) if report.reason and notice.code == "rejected" else None
        cause = Cause(notice.code, party, notice.role, notice.component, reason=reason)
        return halt(job, State(report.ending.state), cause, force=report.ending.force)
    if report.closed:
        return halt(job, State.FAILED, Cause("refused", party))
    return steps.after_reboot(job, now) if rebooted else job


def _step(order: Order) -> Step:
    origin = order.origin and Origin(*order.origin)
    return Step(
        order.attempt,
        order.state,
        first_attempt=order.first_attempt,
        origin=origin,
        bypassed=order.bypassed,
        pending=order.pending,
    )


def _merge(attempt: Attempt, progress: Progress, now: float) -> Attempt:
    if not attempt.state.ended:
        traffic = None if progress.sent is None else Traffic(progress.sent, progress.awaits)
        attempt = replace(attempt, traffic=traffic, pending=progress.pending)
    if progress.state in (State.SKIPPED, State.SUSPENDED) or not is_legal(attempt.state, progress.state):
        return attempt
    now = max(now, attempt.started or attempt.created)
    if progress.state is State.RUNNING:
        return replace(attempt, state=progress.state, started=now)
    member, started, ended, cost, cause = attempt.member, attempt.started, now, None, None
    if progress.seconds is not None:
        started = started or max(attempt.created, now - progress.seconds)
        ended = min(now, started + progress.seconds)
        cost = Cost(progress.startup_seconds, progress.waiting_seconds)
    if progress.state is State.FAILED or (progress.state, progress.code) == (State.CANCELED, "suspended"):
        cause = Cause(progress.code or "module_error", member.party, member.role, attempt.component)
    return replace(attempt, state=progress.state, started=started, ended=ended, cost=cost, cause=cause)


def _with_own_detail(job: Job, notice: Notice) -> Cause:
    """When the job failed here, this site knows more than the coordinator can tell it."""
    bare = Cause(notice.code, notice.party, notice.role, notice.component)
    known = [job.status.outcome and job.status.outcome.cause, *(a.cause for a in reversed(job.attempts))]
    return next((cause for cause in known if cause and replace(cause, detail=None, reason=None) == bare), bare)
