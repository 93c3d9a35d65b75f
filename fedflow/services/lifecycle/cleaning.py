"""Delete the tables that some of a job's tasks wrote, without waiting for retention, and under its rules."""

import time
from collections.abc import Collection

from fedflow.home import AttemptKey
from fedflow.services.lifecycle import retention_survey
from fedflow.services.lifecycle.needs import Needs
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict
from fedflow.spec.members import Member
from fedflow.store import audit, jobs, lifecycle, removal_files


def delete_output_tables(site: Site, job_id: str, tasks: Collection[tuple[str, Member]]) -> None:
    """Those of all their attempts. An uploaded table stays, though it is a Reader's output."""
    needs = Needs(site)
    needs.current()  # the slow first reading, outside any transaction
    with site.db.writing():
        job, free = jobs.get(site.db, job_id), retention_survey.find_free(site, needs, [job_id], {})
        if job.id not in free.ends:
            why = "is pinned" if job.status.phase == "closed" else "has not ended at every party"
            raise Conflict(f"Job {job.id} {why}, so its tables stay.")
        if job.id not in free.outputs:
            raise Conflict(f"Another job is yet to read or take over the outputs of job {job.id}, so they stay.")
        audit.record(site.db, "job.clean", time.time(), job_id=job.id, components=sorted({name for name, _ in tasks}))
        lifecycle.withdraw_outputs(site.db, job.id)
        for attempt in job.attempts:
            if (attempt.component, attempt.member) in tasks:
                removal_files.discard(site.home, site.home.output_tables(AttemptKey(job.id, *attempt.key)))
    removal_files.empty_bins(site.home)
