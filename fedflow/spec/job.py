"""All that a site holds about one job, as values. Times are seconds on this site's own clock."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from fedflow.spec.attempt import Attempt
from fedflow.spec.causes import Cause
from fedflow.spec.members import Member
from fedflow.spec.plan import Component, Json, Plan, Record
from fedflow.spec.states import DONE, State

# A long queue stays `parked`, so that a tick costs the same however many jobs wait.
# A job is `closed` once it has ended and every other site has confirmed that.
# One that is `aside` is held, or follows another job, and no peer has heard of it.
Phase = Literal["aside", "parked", "active", "closed"]
# What keeps a job out of the queue, and stops its timeout: a user, an earlier job, a missing table, or its owner.
HELD, AFTER, TABLES, APPROVAL = "held", "after", "tables", "approval"
PRIORITY_SECONDS = 600  # a point of priority is worth this much waiting, so no job waits for ever


class Documents(Record):
    """What only a rerun changes about a job. Away from the coordinator, it lacks other parties' parameters."""

    plan: Plan
    dsl: Json
    conf: Json
    pipeline_dsl: Json  # the DSL that predicts with this job's models


@dataclass(frozen=True)
class Origin:
    """The earlier run of a component whose outputs all members take over."""

    job_id: str
    attempt: int
    required: bool = False  # if a member cannot, the job fails rather than runs the component


@dataclass(frozen=True)
class Step:
    """The coordinator's order for one component: which attempt counts, and whether it should be running."""

    attempt: int = 0
    state: State = State.WAITING
    restarts: int = 0
    retries: int = 0
    not_before: float | None = None  # when the next retry may start
    first_attempt: int = 0  # the checkpoints of attempts before this one are of other work
    origin: Origin | None = None
    looked: bool = False  # for an origin
    bypassed: bool = False  # skipped because of a condition, its own or an earlier component's
    pending: bool = False  # away from the coordinator: it has told that a member's attempt waits for a machine


@dataclass(frozen=True)
class Outcome:
    state: State
    cause: Cause | None = None
    force: bool = False  # tasks get no grace period


@dataclass(frozen=True)
class Reservation:
    """How far one site has come in admitting the job."""

    ready: bool = False  # it has had room since the job arrived
    asked: bool = False  # the coordinator wants its slots
    held: bool = False
    barred: bool = False  # its queue is paused, or was set to drain before the job arrived
    offered: float | None = None  # when it became ready
    since: float | None = None  # its place in the turns that initiators take
    capped: bool = False  # its initiator's other jobs hold as many slots as max_peer_slots allows


@dataclass(frozen=True)
class Follower:
    """What the coordinator knows of another site in the job."""

    told: bool = False  # a snapshot may have reached it
    heard: tuple[int, int] | None = None  # the epoch and revision of its newest report
    reservation: Reservation = Reservation()
    closed: bool = False
    boot: str | None = None
    gates: frozenset[str] = frozenset()
    away_since: float | None = None  # kept only while a component with a quorum waits for it


@dataclass(frozen=True)
class Status:
    """The part of a job that the scheduler moves."""

    steps: dict[str, Step]
    deadline: float
    state: State = State.WAITING
    phase: Phase = "parked"
    started: float | None = None
    ended: float | None = None
    # How the job will end. `state` follows once this site's attempts are gone and the coordinator agrees.
    outcome: Outcome | None = None
    confirmed: bool = False
    reservation: Reservation = Reservation()
    slots: int = 0  # held here
    followers: dict[int, Follower] = field(default_factory=dict)
    heard: tuple[int, int] | None = None  # the epoch and revision of the newest snapshot
    boot: str | None = None  # names the run of this machine that holds the job's letters
    gates: frozenset[str] = frozenset()  # this site's own
    told_gates: frozenset[str] = frozenset()  # those of all sites, as the coordinator last told
    paused: float | None = None  # since when the timeout has not been counting
    run: int = 0  # raised by each rerun
    queued: float | None = None  # when the last rerun joined the queue
    approved: bool = False  # this site's owner has allowed this run as it is, with or without grants
    remarks: tuple[str, ...] = ()  # what `on_success` did
    dropped: tuple[Cause, ...] = ()  # why this run goes on without each of these parties


@dataclass(frozen=True)
class Job:
    id: str
    plan: Plan = field(compare=False, repr=False)
    party: int | None  # the party that this site plays; None in standalone mode, where it plays all
    created: float
    status: Status
    attempts: tuple[Attempt, ...]  # of all members at the coordinator, elsewhere of this site's
    version: int = 0  # of the stored row: guards writes, and is the revision of what this site tells others

    @property
    def coordinator(self) -> int:
        return self.plan.initiator.party

    @property
    def coordinating(self) -> bool:
        return self.hosts(self.coordinator)

    @property
    def own_party(self) -> int:
        return self.coordinator if self.party is None else self.party

    @property
    def own_members(self) -> list[Member]:
        return [member for member in self.plan.members if self.hosts(member.party)]

    @property
    def first_member(self) -> Member:
        """The one that stands for the job at this site."""
        return self.plan.initiator if self.coordinating else self.own_members[0]

    @property
    def lane(self) -> tuple[int, ...]:
        """An initiator's jobs that need the same sites queue behind each other, and behind no others."""
        return (self.coordinator,) if self.party is None else self.plan.parties

    @property
    def arrived(self) -> float:
        return self.created if self.status.queued is None else self.status.queued

    @property
    def rank(self) -> float:
        """The job's place among its initiator's: lowest first."""
        return self.arrived - self.plan.priority * PRIORITY_SECONDS

    @property
    def gates(self) -> frozenset[str]:
        """Those of all its sites."""
        status = self.status
        return status.gates.union(status.told_gates, *(follower.gates for follower in status.followers.values()))

    @property
    def open_followers(self) -> list[int]:
        """The other parties that may have heard of the job, and have not confirmed its end."""
        return [party for party, follower in self.status.followers.items() if follower.told and not follower.closed]

    @property
    def dropped(self) -> frozenset[int]:
        return frozenset(cause.party for cause in self.status.dropped)

    @property
    def present_followers(self) -> dict[int, Follower]:
        """Those that have not been dropped."""
        followers, dropped = self.status.followers, self.dropped
        return {party: each for party, each in followers.items() if party not in dropped} if dropped else followers

    @property
    def is_resting(self) -> bool:
        """No component is meant to be running."""
        return all(step.state is not State.RUNNING for step in self.status.steps.values())

    @property
    def running_here(self) -> list[Attempt]:
        return [a for a in self.attempts if a.state is State.RUNNING and self.hosts(a.member.party)]

    @property
    def provisional(self) -> bool:
        """This site has ended its part, and the coordinator has not confirmed the outcome yet."""
        return self.status.outcome is not None and not self.status.confirmed and not self.running_here

    @property
    def shown_state(self) -> State:
        return self.status.outcome.state if self.status.outcome and self.provisional else self.status.state

    @property
    def progress(self) -> int:
        """The percentage of components that are done."""
        done = sum(step.state in DONE for step in self.status.steps.values())
        return 100 * done // max(1, len(self.status.steps))

    def hosts(self, party: int) -> bool:
        return self.party is None or self.party == party

    def pending_members(self, component: str) -> list[Member]:
        return [a.member for a in self.attempts if a.pending and a.component == component and not a.state.ended]

    def runners(self, component: Component) -> tuple[Member, ...]:
        """The members that run it from now on."""
        dropped = self.dropped
        return tuple(member for member in component.runners if member.party not in dropped)

    def latest(self, component: str, member: Member) -> Attempt | None:
        attempts = (a for a in self.attempts if a.component == component and a.member == member)
        return max(attempts, key=lambda attempt: attempt.number, default=None)


def new_job(job_id: str, plan: Plan, party: int | None, now: float, remaining: float) -> Job:
    coordinating = party in (None, plan.initiator.party)
    status = Status(
        steps={component.name: Step() for component in plan.components},
        deadline=now + remaining,
        phase="parked" if coordinating else "active",
        followers={p: Follower() for p in plan.parties if coordinating and party not in (None, p)},
    )
    attempts = tuple(
        Attempt(component.name, part.member, 0, State.WAITING if part.run else State.SKIPPED, now)
        for component in plan.components
        for part in component.parts
        if coordinating or part.member.party == party
    )
    return Job(job_id, plan, party, now, status, attempts)


def with_status(job: Job, **changes: Any) -> Job:
    """The job with these fields of its status changed; the same object if they are as they were."""
    if all(getattr(job.status, name) == value for name, value in changes.items()):
        return job
    return replace(job, status=replace(job.status, **changes))


def with_step(job: Job, component: str, step: Step) -> Job:
    return with_status(job, steps={**job.status.steps, component: step})


def halt(job: Job, state: State, cause: Cause | None, *, force: bool = False) -> Job:
    """Decide how the job ends, unless that is decided: the first cause stands. Force may still be added."""
    if (outcome := job.status.outcome) is None:
        return with_status(job, outcome=Outcome(state, cause, force), confirmed=job.coordinating, phase="active")
    return with_status(job, outcome=replace(outcome, force=True)) if force and job.status.phase != "closed" else job
