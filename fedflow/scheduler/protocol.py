"""What sites tell each other about a job, and what each makes of it.

The coordinator sends a snapshot of what should be running; a site answers with a report of what is. Each holds
the whole truth and is ordered by (epoch, revision), so loss, repeats and reordering do no harm. Neither holds a
time of day, nor a failure's details.
"""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from fedflow.scheduler import steps
from fedflow.spec.causes import Cause
from fedflow.spec.job import Attempt, Cost, Job, Outcome, Step, Traffic, halt, with_status
from fedflow.spec.members import MAX_PARTY_ID, Member, Role
from fedflow.spec.plan import JobId, Json, Name, Record
from fedflow.spec.states import State, is_legal

Seconds = Annotated[float, Field(ge=0)]
AttemptNumber = Annotated[int, Field(ge=0, le=10_000)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Stamp = tuple[Count, Count]


class Notice(Record):
    """A cause, without its details."""

    code: Name
    party: int = Field(ge=0, le=MAX_PARTY_ID)
    role: Role | None = None
    component: Name | None = None


class Ending(Record):
    state: Literal["success", "failed", "canceled", "timeout"]
    notice: Notice | None = None


class Snapshot(Record):
    op: Literal["snapshot"] = "snapshot"
    job_id: JobId
    stamp: Stamp = (0, 0)
    asked: bool
    started: bool
    steps: dict[Name, tuple[AttemptNumber, State]]
    ending: Ending | None = None
    # Only until the site has answered:
    introduces: bool = False
    documents: Json | None = None
    remaining_seconds: Seconds = 0


class Progress(Record):
    component: Name
    role: Role
    number: AttemptNumber
    state: State
    code: Name | None = None
    seconds: Seconds | None = None  # how long it ran, once it has ended
    startup_seconds: Seconds | None = None
    waiting_seconds: Seconds | None = None
    sent: tuple[tuple[Member, Name, Count], ...] | None = None
    awaits: tuple[Member, Name, Count] | None = None


class Report(Record):
    op: Literal["report"] = "report"
    job_id: JobId
    stamp: Stamp = (0, 0)
    ready: bool = False
    held: bool = False
    attempts: tuple[Progress, ...] = ()
    ending: Ending | None = None  # the site has stopped its part
    closed: bool = False
    boot: Name | None = None


def outgoing(job: Job) -> dict[int, Snapshot | Report]:
    """What each other site should be told now, without its stamp."""
    status = job.status
    if not job.coordinating:
        report = Report(
            job_id=job.id,
            ready=status.reservation.ready,
            held=status.reservation.held,
            attempts=tuple(_progress(a) for a in job.attempts if a.state not in (State.WAITING, State.SKIPPED)),
            ending=None if status.confirmed else _ending(status.outcome),
            closed=status.phase == "closed",
            boot=status.boot or None,
        )
        return {job.coordinator: report}
    return {
        party: Snapshot(
            job_id=job.id,
            asked=follower.reservation.asked,
            started=status.started is not None,
            steps={name: (step.attempt, step.state) for name, step in status.steps.items()},
            ending=_ending(status.outcome),
            introduces=follower.heard is None,
        )
        for party, follower in status.followers.items()
        if follower.told and not follower.closed
    }


def refusal(job_id: str, party: int) -> Report:
    """The answer about a job that this site does not have and will not take."""
    return Report(job_id=job_id, ending=Ending(state="failed", notice=Notice(code="refused", party=party)), closed=True)


def take_snapshot(job: Job, snapshot: Snapshot, now: float) -> Job:
    """The caller has checked that it came from the job's coordinator."""
    status = job.status
    if (status.heard is not None and snapshot.stamp < status.heard) or status.confirmed:
        return job
    if snapshot.steps.keys() != status.steps.keys():
        return halt(
            job, State.FAILED, Cause("refused", job.own_party, detail="the coordinator changed the job's graph")
        )
    job = with_status(
        job,
        heard=snapshot.stamp,
        steps={name: Step(attempt, state) for name, (attempt, state) in snapshot.steps.items()},
        reservation=replace(status.reservation, asked=snapshot.asked),
    )
    if snapshot.started and status.state is State.WAITING:
        job = with_status(job, state=State.RUNNING, started=max(now, job.created))
    if snapshot.ending:
        outcome = Outcome(State(snapshot.ending.state), _with_own_detail(job, snapshot.ending.notice))
        job = with_status(job, outcome=outcome, confirmed=True)
    return job


def take_report(job: Job, party: int, report: Report, now: float) -> Job:
    """Whatever a report says counts for its sender's members only."""
    follower = job.status.followers.get(party)
    if follower is None:
        return job
    if report == refusal(job.id, party):
        report = report.model_copy(update={"stamp": follower.heard or report.stamp})
    if follower.heard is not None and report.stamp < follower.heard:
        return job
    reservation = replace(follower.reservation, ready=report.ready, held=report.held)
    rebooted = follower.boot not in (None, report.boot)
    follower = replace(follower, heard=report.stamp, reservation=reservation, closed=report.closed, boot=report.boot)
    job = with_status(job, followers={**job.status.followers, party: follower})

    told = {(p.component, Member(p.role, party), p.number): p for p in report.attempts}
    attempts = tuple(_merge(a, told[a.key], now) if a.key in told else a for a in job.attempts)
    job = job if attempts == job.attempts else replace(job, attempts=attempts)

    if report.ending and report.ending.state != "success":
        notice = report.ending.notice or Notice(code="refused", party=party)
        return halt(job, State(report.ending.state), Cause(notice.code, party, notice.role, notice.component))
    if report.closed:
        return halt(job, State.FAILED, Cause("refused", party))
    return steps.after_reboot(job) if rebooted else job


def _merge(attempt: Attempt, progress: Progress, now: float) -> Attempt:
    if not attempt.state.ended:
        attempt = replace(attempt, traffic=None if progress.sent is None else Traffic(progress.sent, progress.awaits))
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
    if progress.state is State.FAILED:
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
    )


def _ending(outcome: Outcome | None) -> Ending | None:
    if outcome is None:
        return None
    cause = outcome.cause
    notice = cause and Notice(code=cause.code, party=cause.party, role=cause.role, component=cause.component)
    return Ending.model_validate({"state": outcome.state.value, "notice": notice})


def _with_own_detail(job: Job, notice: Notice | None) -> Cause | None:
    """When the job failed here, this site knows more than the coordinator can tell it."""
    if notice is None:
        return None
    bare = Cause(notice.code, notice.party, notice.role, notice.component)
    known = [job.status.outcome and job.status.outcome.cause, *(a.cause for a in reversed(job.attempts))]
    return next((cause for cause in known if cause and replace(cause, detail=None) == bare), bare)
