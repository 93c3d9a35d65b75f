"""What sites tell each other about a job, and what each makes of it.

The coordinator sends a snapshot of what should be running; a site answers with a report of what is. Each holds
the whole truth and is ordered by (epoch, revision), so loss, repeats and reordering do no harm. Neither holds a
time of day, nor a failure's details.
"""

from dataclasses import replace
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from fedflow.scheduler import rerun, steps
from fedflow.spec import limits
from fedflow.spec.causes import MAX_REASON, Cause, printable
from fedflow.spec.job import Attempt, Cost, Job, Origin, Outcome, Step, Traffic, halt, new_job, with_status
from fedflow.spec.members import MAX_PARTY_ID, Member, Role
from fedflow.spec.plan import JobId, Json, Name, Plan, Record
from fedflow.spec.states import State, is_legal

Seconds = Annotated[float, Field(ge=0)]
AttemptNumber = Annotated[int, Field(ge=0, le=10_000)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
RunNumber = Annotated[int, Field(strict=True, ge=0, lt=2**31)]  # as the ledger and the database hold it
Stamp = tuple[Count, Count]
Gates = Annotated[tuple[Name, ...], Field(max_length=16)]
OpenState = Literal["waiting", "running", "suspended"]
_OPEN_STATES: dict[State, OpenState] = {State(name): name for name in get_args(OpenState)}

_WITHDRAWALS = ("stopped", "revoked", "erased")  # a dropped party's rows are still in the model, so these end the job


class Notice(Record):
    """A cause, without its details."""

    code: Name
    party: int = Field(ge=0, le=MAX_PARTY_ID)
    role: Role | None = None
    component: Name | None = None


class Ending(Record):
    state: Literal["success", "failed", "canceled", "timeout"]
    notice: Notice | None = None
    force: bool = False


class Order(Record):
    """What another site needs to know of a step."""

    attempt: AttemptNumber
    state: State
    first_attempt: AttemptNumber = 0
    origin: tuple[JobId, AttemptNumber] | None = None
    bypassed: bool = False
    pending: bool = False


class Snapshot(Record):
    op: Literal["snapshot"] = "snapshot"
    job_id: JobId
    stamp: Stamp = (0, 0)
    run: RunNumber = 0
    asked: bool
    started: bool
    state: OpenState | None = None
    gates: Gates = ()
    steps: dict[Name, Order] = Field(max_length=limits.MAX_COMPONENTS)
    ending: Ending | None = None
    dropped: tuple[Notice, ...] = Field((), max_length=limits.MAX_PARTIES)
    # Only until the site has answered:
    introduces: bool = False
    documents: Json | None = None
    remaining_seconds: Seconds = 0

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        """A site accounts for every attempt up to the ordered one."""
        if sum(order.attempt for order in self.steps.values()) > limits.MAX_ATTEMPTS:
            raise ValueError(f"it orders more than {limits.MAX_ATTEMPTS} attempts")
        return self


class Progress(Record):
    component: Name
    role: Role
    number: AttemptNumber
    state: State
    code: Name | None = None
    seconds: Seconds | None = None  # how long it ran, once it has ended
    startup_seconds: Seconds | None = None
    waiting_seconds: Seconds | None = None
    sent: tuple[tuple[Member, Name, Count], ...] | None = Field(None, max_length=limits.MAX_TASKS)
    awaits: tuple[Member, Name, Count] | None = None
    pending: bool = False


class Report(Record):
    op: Literal["report"] = "report"
    job_id: JobId
    stamp: Stamp = (0, 0)
    run: RunNumber = 0
    ready: bool = False
    held: bool = False
    barred: bool = False
    capped: bool = False
    gates: Gates = ()
    attempts: tuple[Progress, ...] = Field((), max_length=limits.MAX_ATTEMPTS)
    ending: Ending | None = None  # the site has stopped its part
    reason: str | None = Field(None, max_length=MAX_REASON)  # for a rejection; no snapshot passes it on
    closed: bool = False
    boot: Name | None = None


def outgoing(job: Job) -> dict[int, Snapshot | Report]:
    """What each other site should be told now, without its stamp."""
    status = job.status
    if not job.coordinating:
        forced = status.outcome is not None and status.outcome.force  # which may be added after the confirmation
        report = Report(
            job_id=job.id,
            run=status.run,
            ready=status.reservation.ready,
            held=status.reservation.held,
            barred=status.reservation.barred,
            capped=status.reservation.capped,
            gates=tuple(sorted(status.gates)),
            attempts=tuple(_progress(a) for a in job.attempts if a.state not in (State.WAITING, State.SKIPPED)),
            ending=None if status.confirmed and not forced else _ending(status.outcome),
            reason=status.outcome.cause.reason if status.outcome and status.outcome.cause else None,
            closed=status.phase == "closed",
            boot=status.boot or None,
        )
        return {job.coordinator: report}
    return {
        party: Snapshot(
            job_id=job.id,
            run=status.run,
            asked=follower.reservation.asked,
            started=status.started is not None,
            state=_OPEN_STATES.get(status.state),
            gates=tuple(sorted(job.gates)),
            steps={name: _order(step, bool(job.pending_members(name))) for name, step in status.steps.items()},
            ending=_ending(status.outcome),
            dropped=tuple(map(_notice, status.dropped)),
            introduces=follower.heard is None,
        )
        for party, follower in status.followers.items()
        if follower.told and not follower.closed
    }


def refusal(job_id: str, run: int, party: int) -> Report:
    """The answer about a job that this site does not have and will not take."""
    ending = Ending(state="failed", notice=Notice(code="refused", party=party))
    return Report(job_id=job_id, run=run, ending=ending, closed=True)


def disowning(job: Job | None, party: int, report: Report) -> Snapshot | None:
    """The answer to a site that keeps open a run which this one never told it of, as happens after a restore."""
    follower = job.status.followers.get(party) if job else None
    if report.closed or (job and follower and (report.run, True) <= (job.status.run, follower.told)):
        return None
    ending = Ending(state="failed")
    return Snapshot(job_id=report.job_id, run=report.run, asked=False, started=False, steps={}, ending=ending)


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
    if snapshot.run == status.run and snapshot.ending and not snapshot.steps:  # see `disowning`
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
    attempts = tuple(_merge(a, told[a.key], now) if a.key in told else a for a in job.attempts)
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


def _order(step: Step, pending: bool) -> Order:
    origin = step.origin and (step.origin.job_id, step.origin.attempt)
    return Order(
        attempt=step.attempt,
        state=step.state,
        first_attempt=step.first_attempt,
        origin=origin,
        bypassed=step.bypassed,
        pending=pending,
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


def _progress(attempt: Attempt) -> Progress:
    cost = attempt.cost or Cost()
    return Progress(
        component=attempt.component,
        role=attempt.member.role,
        number=attempt.number,
        state=attempt.state,
        code=attempt.cause.code if attempt.cause else None,
        seconds=None if attempt.started is None or attempt.ended is None else attempt.ended - attempt.started,
        startup_seconds=cost.startup_seconds,
        waiting_seconds=cost.waiting_seconds,
        sent=attempt.traffic and attempt.traffic.sent,
        awaits=attempt.traffic and attempt.traffic.awaits,
        pending=attempt.pending,
    )


def _ending(outcome: Outcome | None) -> Ending | None:
    if outcome is None:
        return None
    notice = outcome.cause and _notice(outcome.cause)
    return Ending.model_validate({"state": outcome.state.value, "notice": notice, "force": outcome.force})


def _notice(cause: Cause) -> Notice:
    return Notice(code=cause.code, party=cause.party, role=cause.role, component=cause.component)


def _with_own_detail(job: Job, notice: Notice) -> Cause:
    """When the job failed here, this site knows more than the coordinator can tell it."""
    bare = Cause(notice.code, notice.party, notice.role, notice.component)
    known = [job.status.outcome and job.status.outcome.cause, *(a.cause for a in reversed(job.attempts))]
    return next((cause for cause in known if cause and replace(cause, detail=None, reason=None) == bare), bare)
