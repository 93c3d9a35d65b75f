"""Compose the snapshots and reports that this site sends about a job."""

from fedflow.scheduler.protocol import OPEN_STATES, Ending, Notice, Order, Progress, Report, Snapshot
from fedflow.spec.attempt import Attempt, Cost
from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, Outcome, Step
from fedflow.spec.states import State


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
    # Sites differ in only two flags, so those that are alike share a snapshot.
    flags = {party: (f.reservation.asked, f.heard is None) for party, f in status.followers.items()}
    kinds = {party: flags[party] for party in job.open_followers}
    snapshots = {kind: _snapshot(job, *kind) for kind in set(kinds.values())}
    return {party: snapshots[kind] for party, kind in kinds.items()}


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


def _snapshot(job: Job, asked: bool, introduces: bool) -> Snapshot:
    status = job.status
    pending = {attempt.component for attempt in job.attempts if attempt.pending and not attempt.state.ended}
    return Snapshot(
        job_id=job.id,
        run=status.run,
        asked=asked,
        started=status.started is not None,
        state=OPEN_STATES.get(status.state),
        gates=tuple(sorted(job.gates)),
        steps={name: _order(step, name in pending) for name, step in status.steps.items()},
        ending=_ending(status.outcome),
        dropped=tuple(map(_notice, status.dropped)),
        introduces=introduces,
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
