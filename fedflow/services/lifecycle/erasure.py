"""Delete a table, with all that was derived from it at this site. Models stay, and so do other sites' files.

One transaction removes the rows, stops the jobs, revokes the grants, and notes whose files are still to go. So a
deletion that is killed has either not happened, or is finished by the duty.
"""

import time
from dataclasses import replace

from fedflow.scheduler.decide import end_if_queued
from fedflow.services import waiting
from fedflow.services.lifecycle import erasure_survey
from fedflow.services.lifecycle.erasure_survey import Reach, Survey
from fedflow.services.site import Site
from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, halt, with_status
from fedflow.spec.module import TableName
from fedflow.spec.states import State
from fedflow.store import audit, erasure, grants, jobs, lifecycle, progress, removal_files, tables

_PENDING = "erasure"
_PATIENCE = 10.0


def delete(site: Site, table: TableName) -> tuple[Survey, bool]:
    """Gives what went, and whether every file has gone yet."""
    with site.db.writing():
        found, now = erasure_survey.survey(site, table), time.time()
        for grant in found.grants:
            grants.revoke(site.db, grant, now)
        _withdraw(site, found.reach, now)
        earlier = _pending(site) or Reach(set(), set())
        _note(site, Reach(earlier.version_ids | found.reach.version_ids, earlier.job_ids | found.reach.job_ids))
        audit.record(
            site.db,
            "table.delete",
            now,
            **table._asdict(),
            versions=sorted(found.reach.version_ids),
            jobs=sorted(found.reach.job_ids),
            revoked_grants=[grant.id for grant in found.grants],
            kept_models=[model.job_id for model in found.models],
        )
    site.wake()
    return found, waiting.until(lambda: finish(site), bool, _PATIENCE, pause=0.1)


def finish_due(site: Site, epoch: int, _: float) -> None:
    finish(site, epoch)


def finish(site: Site, epoch: int | None = None) -> bool:
    """Delete the files that are noted. False while a task may yet write some, or a backup reads the old rows."""
    if _pending(site) is None:
        return True
    with site.fenced(epoch):
        if (noted := _pending(site)) is None:
            return True
        reach = erasure_survey.follow(site, noted.version_ids, noted.job_ids)  # a job may have got at them meanwhile
        busy = _withdraw(site, reach, time.time())
        _discard(site, Reach(reach.version_ids, reach.job_ids - busy))
        _note(site, Reach(set(), busy))
    removal_files.empty_bins(site.home)
    if busy or not erasure.drop_old_pages(site.db):
        return False
    with site.db.writing():
        if _pending(site) == Reach(set(), set()):  # only now, so that a kill cannot leave the bins full
            progress.write(site.db, _PENDING, {})
    return True


def _withdraw(site: Site, reach: Reach, now: float) -> set[str]:
    """Gives the jobs that still have a task running here."""
    erasure.delete_versions(site.db, reach.version_ids)
    drawing = jobs.load(site.db, reach.job_ids).values()
    for job in drawing:
        lifecycle.withdraw_outputs(site.db, job.id)
        ended = halt(job, State.CANCELED, Cause("erased", job.own_party), force=job.status.outcome is None)
        ended = end_if_queued(job, ended, now)
        if (ended := _without_details(ended)) != job:
            jobs.save(site.db, job, ended, now)
    return {job.id for job in drawing if job.running_here}


def _without_details(job: Job) -> Job:
    """The details of a task's failure can quote a cell."""
    attempts = tuple(replace(a, cause=replace(a.cause, detail=None)) if a.cause else a for a in job.attempts)
    if (outcome := job.status.outcome) and outcome.cause and outcome.cause.component:
        job = with_status(job, outcome=replace(outcome, cause=replace(outcome.cause, detail=None)))
    return replace(job, attempts=attempts)


def _discard(site: Site, reach: Reach) -> None:
    """Also any second name of these files that no version stands for, as a save that was rolled back leaves."""
    home, paths = site.home, erasure_survey.paths(site, reach)
    inodes = {(file.st_dev, file.st_ino) for file in removal_files.files_in(paths)}
    for version_id in removal_files.upload_ids(home) - lifecycle.version_ids(site.db):
        stray = tables.path(home, version_id)
        if any((file.st_dev, file.st_ino) in inodes for file in removal_files.files_in([stray])):
            removal_files.discard(home, stray)
    for path in paths:
        removal_files.discard(home, path)


def _pending(site: Site) -> Reach | None:
    noted = progress.read(site.db, _PENDING)
    return Reach(set(noted["versions"]), set(noted["jobs"])) if noted else None


def _note(site: Site, reach: Reach) -> None:
    progress.write(site.db, _PENDING, {"versions": sorted(reach.version_ids), "jobs": sorted(reach.job_ids)})
