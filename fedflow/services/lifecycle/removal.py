"""Remove jobs from this site. Other sites keep theirs.

The rows go in one transaction, which also notes whose files are still to go. So a removal that is killed has either
not happened, or is finished by the next one or by the retention duty.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from fedflow.services.lifecycle.needs import Need, Needs
from fedflow.services.running import control
from fedflow.services.site import Site
from fedflow.spec.job import Job
from fedflow.store import deployments, jobs, labels, lifecycle, model_tags, progress, removal_files, tables

_PENDING = "removal"
_PATIENCE = 5.0
_BATCH = 100
_NEEDED = {
    "order": "job {} follows it",
    "model": "job {} uses its model",
    "outputs": "job {} is yet to read or take over its outputs",
}


@dataclass(frozen=True)
class Verdict:
    job_id: str
    removed: bool
    message: str


def remove(site: Site, ids: Sequence[str]) -> list[Verdict]:
    needs = Needs(site)
    needs.current()  # the slow first reading, outside any transaction
    stopped = _stop_unstarted(site, needs, ids)
    _wait_until_closed(site, ids)
    verdicts = []
    for batch in _batches(ids):
        with site.db.writing():
            verdicts += _remove_rows(site, needs, batch, stopped)
        finish(site)
    return sorted(verdicts, key=lambda verdict: verdict.job_id)


def finish(site: Site) -> None:
    """Delete the files of the jobs whose rows are gone."""
    if _pending(site):
        with site.db.writing():
            for job_id, versions in _pending(site).items():
                discard_versions(site, versions)
                if not lifecycle.exists(site.db, job_id):  # its coordinator's rerun may have brought it back
                    for folder in removal_files.folders_of(site.home, job_id):
                        removal_files.discard(site.home, folder)
            progress.write(site.db, _PENDING, {})
    removal_files.empty_bins(site.home)


def discard_versions(site: Site, version_ids: Collection[str]) -> None:
    """The files of versions whose rows are gone. One that stands for a job's output may have been made again since."""
    with site.db.writing():
        for version_id in version_ids:
            if tables.find(site.db, version_id) is None:
                removal_files.discard(site.home, tables.path(site.home, version_id))


def _stop_unstarted(site: Site, needs: Needs, ids: Collection[str]) -> set[str]:
    """Only those that nothing else keeps: a job that is refused for another reason goes on waiting."""
    stopped: set[str] = set()
    for batch in _batches(lifecycle.open_jobs(site.db).keys() & ids):
        with site.db.writing():
            needed, chosen = needs.current(), []
            for job in sorted(jobs.load(site.db, batch).values(), key=lambda job: job.id, reverse=True):
                others = [need for need in needed.get(job.id, ()) if need.user not in stopped]
                if job.status.started is None and job.status.outcome is None and not _why_kept(site, job, others):
                    chosen.append(job.id)
                    stopped.add(job.id)
            control.stop_all(site, chosen)
    site.wake()
    return stopped


def _wait_until_closed(site: Site, ids: Collection[str]) -> None:
    """For the jobs that are ending, as long as they keep closing."""
    found = jobs.load(site.db, lifecycle.open_jobs(site.db).keys() & ids)
    ending = {job.id for job in found.values() if job.status.outcome is not None}
    give_up = time.monotonic() + _PATIENCE
    while ending and time.monotonic() < give_up:
        time.sleep(0.05)
        if (left := lifecycle.open_jobs(site.db).keys() & ending) != ending:
            ending, give_up = left, time.monotonic() + _PATIENCE


def _remove_rows(site: Site, needs: Needs, batch: Sequence[str], stopped: Collection[str]) -> list[Verdict]:
    found, needed, pending, verdicts = jobs.load(site.db, batch), needs.current(), _pending(site), []
    for job_id in batch:
        if (job := found.get(job_id)) is None:
            verdicts.append(Verdict(job_id, True, f"Job {job_id} had just been removed."))
        elif why := _why_kept(site, job, needed.get(job_id, ())) or _why_open(job):
            fate = "was stopped, but not removed" if job_id in stopped else "was not removed"
            verdicts.append(Verdict(job_id, False, f"Job {job_id} {fate}: {why}."))
        else:
            pending[job_id] = lifecycle.delete_job(site.db, job_id, time.time())
            fate = "stopped and removed" if job_id in stopped else "removed"
            verdicts.append(Verdict(job_id, True, f"Job {job_id} was {fate}."))
    progress.write(site.db, _PENDING, pending)
    return verdicts


def _why_kept(site: Site, job: Job, needs: Collection[Need]) -> str | None:
    reasons = [
        *(["it is pinned"] if labels.read(site.db, [job.id])[job.id].pinned else []),
        *(f"its model is deployed as version {version}" for version in deployments.of_job(site.db, job.id)),
        *(f"its model has the tag {tag.name}" for tag in model_tags.of_job(site.db, job.id)),
        *(_NEEDED[need.kind].format(need.user) for need in needs),
    ]
    return reasons[0] if reasons else None


def _why_open(job: Job) -> str | None:
    status = job.status
    if status.phase == "closed":
        return None
    if status.outcome is None:
        return f"it is {status.state}; stop it first"
    if job.running_here:
        return "its tasks are still being stopped"
    silent = job.open_followers
    if silent or not status.confirmed:
        return f"party {silent[0] if silent else job.coordinator} has yet to be told of its end"
    return "this site's scheduler has yet to close it"


def _pending(site: Site) -> dict[str, list[str]]:
    """The removed jobs whose files are still there, each with the table versions that went with it."""
    return progress.read(site.db, _PENDING) or {}


def _batches(ids: Collection[str]) -> Iterator[list[str]]:
    """The newest first, because a job is newer than those that it needs."""
    ordered = sorted(ids, reverse=True)
    return (ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH))
