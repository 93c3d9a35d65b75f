"""Remove a peer, and end what depended on it."""

import time
from dataclasses import dataclass, replace

from fedflow.scheduler.decide import end_if_queued
from fedflow.services.site import Site
from fedflow.spec.causes import Cause
from fedflow.spec.errors import NotFound
from fedflow.spec.job import Job, halt, with_status
from fedflow.spec.states import State
from fedflow.store import audit, grants, jobs, lifecycle, peers, queue

_BATCH = 20  # a long transaction would keep the scheduler from renewing its lease


@dataclass(frozen=True)
class Removed:
    jobs: list[str]
    grants: list[str]


def remove(site: Site, party: int) -> Removed:
    db, now = site.db, time.time()
    with db.writing():
        if party not in peers.cards(db):
            raise NotFound(f"Party {party} is not paired with this site.")
        peers.remove(db, party)
        live = [grant for grant in grants.listing(db, party) if grant.lapse(now) is None]
        revoked = [grants.revoke(db, grant, now).id for grant in live]
        audit.record(db, "party.remove", now, party_id=party, revoked_grants=revoked)
        ended = _end_jobs(site, list(queue.active(db)), party, now)
    site.wake()
    queued = sorted(lifecycle.open_jobs(db))
    for start in range(0, len(queued), _BATCH):
        with db.writing():
            ended += _end_jobs(site, queued[start : start + _BATCH], party, time.time())
    site.wake()
    return Removed(sorted(ended), revoked)


def end_stranded(site: Site, epoch: int, now: float) -> None:
    """A duty, for the jobs that arrived while their party was being removed, or that a crash made it miss."""
    if site.settings.standalone:
        return
    active = jobs.load(site.db, queue.active(site.db))
    linked = {party for job in active.values() for party in _linked(job)}
    for party in linked - peers.cards(site.db).keys():
        with site.fenced(epoch):
            if party not in peers.cards(site.db):
                _end_jobs(site, [job.id for job in active.values() if party in _linked(job)], party, now)


def _linked(job: Job) -> list[int]:
    """The parties that this site must still hear from."""
    if job.coordinating:
        return [party for party, follower in job.status.followers.items() if not follower.closed]
    return [] if job.status.confirmed else [job.coordinator]


def _end_jobs(site: Site, ids: list[str], party: int, now: float) -> list[str]:
    """Gives those whose end had not been decided before."""
    ended = []
    for job in jobs.load(site.db, ids).values():
        if party in job.plan.parties and (after := _without(job, party, now)) != job:
            jobs.save(site.db, job, after, now)
            if job.status.outcome is None:
                ended.append(job.id)
    return ended


def _without(job: Job, party: int, now: float) -> Job:
    """That party will confirm nothing any more, so the job must close without it."""
    before = job
    job = halt(job, State.CANCELED, Cause("unpaired", job.own_party, detail=f"it removed party {party} from its peers"))
    if job.coordinator == party:
        job = with_status(job, confirmed=True)
    elif follower := job.status.followers.get(party):
        job = with_status(job, followers={**job.status.followers, party: replace(follower, closed=True)})
    # One that is queued holds nothing, and thousands of them would swamp a tick.
    return end_if_queued(before, job, now)
