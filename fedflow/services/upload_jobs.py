"""Upload a table and record that as a finished job, for clients that wait on a job's id."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

from fedflow.services.site import Site
from fedflow.services.tables import Uploaded, check_target, converted
from fedflow.spec.job import Documents, Job, Outcome, Step, new_job
from fedflow.spec.members import Member
from fedflow.spec.module import TableName
from fedflow.spec.plan import Component, Json, Part, Plan
from fedflow.spec.states import State
from fedflow.store import job_folders, jobs, tables

log = logging.getLogger(__name__)

_MEMBER = Member("local", 0)
_COMPONENT, _MODULE = "upload_0", "Upload"


def upload(
    site: Site, table: TableName, source: IO[bytes], options: Mapping[str, Any], *, drop: bool
) -> tuple[Job, Uploaded]:
    """`source` is a `tables.scratch_file`. The table and the job appear together or not at all."""
    check_target(site, table, drop=drop)
    started = time.time()
    documents = _documents({**table._asdict(), **options, "drop": drop})
    with converted(site, table, source, options) as uploaded, site.db.writing():
        tables.add(site.db, uploaded.version, replace=drop)
        job = _finished(jobs.new_id(site.db, started), documents.plan, started, max(started, time.time()))
        jobs.insert(site.db, job, documents)
    try:
        job_folders.write(site.db, site.home, job, documents)
    except OSError as error:  # the table is stored, and nothing reads the folder
        log.warning("The folder of job %s could not be written: %s", job.id, error)
    return job, uploaded


def _documents(parameters: Json) -> Documents:
    part = Part(member=_MEMBER, parameters=parameters)
    component = Component(name=_COMPONENT, module=_MODULE, module_version=1, parts=(part,))
    return Documents(
        plan=Plan(initiator=_MEMBER, members=(_MEMBER,), components=(component,)),
        dsl={"components": {_COMPONENT: {"module": _MODULE}}},
        conf={
            "dsl_version": 2,
            "initiator": {"role": _MEMBER.role, "party_id": _MEMBER.party},
            "role": {_MEMBER.role: [_MEMBER.party]},
            "component_parameters": {"common": {_COMPONENT: parameters}},
        },
        pipeline_dsl={},
    )


def _finished(job_id: str, plan: Plan, started: float, ended: float) -> Job:
    job = new_job(job_id, plan, None, started, plan.timeout)  # its one member is this site, whatever its party
    status = replace(
        job.status,
        steps={_COMPONENT: Step(state=State.SUCCESS)},
        state=State.SUCCESS,
        phase="closed",
        started=started,
        ended=ended,
        outcome=Outcome(State.SUCCESS),
        confirmed=True,
    )
    attempts = tuple(replace(a, state=State.SUCCESS, started=started, ended=ended) for a in job.attempts)
    return replace(job, status=status, attempts=attempts)
