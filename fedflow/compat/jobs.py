"""The routes that submit, find and stop jobs."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Literal

from flask import Response
from pydantic import Field

from fedflow.compat import envelope, records, reruns
from fedflow.compat.routes import Routes
from fedflow.services.arguments import Arguments
from fedflow.services.callers import shown
from fedflow.services.running import control, jobs, reasons
from fedflow.services.site import Site
from fedflow.spec.errors import Remark
from fedflow.spec.job import Documents, Job
from fedflow.spec.members import Member, by_role
from fedflow.spec.plan import Json
from fedflow.spec.views import conf_for_member
from fedflow.store import history, job_folders
from fedflow.store import jobs as stored


class Submit(Arguments):
    job_runtime_conf: dict[Any, Any]
    job_dsl: Any = None


class Listing(records.Paging):
    job_id: str = Field("", max_length=200)  # or a part of it
    status: records.Status | None = None


class Stop(Arguments):
    job_id: str
    stop_status: Literal["canceled"] = "canceled"


def submit(site: Site) -> Response:
    given = envelope.read(Submit)
    submitted = jobs.submit(site, given.job_runtime_conf, given.job_dsl)
    return envelope.success(jobId=submitted.job.id, data=receipt(site, submitted.job, submitted.notes))


def query(site: Site) -> Response:
    """One record for each of this site's members that fits, newest first."""
    found = list(islice(_fitting(site, envelope.read(records.Filter)), records.MOST + 1))
    if not found:
        return envelope.success("no job could be found", data=[])
    return envelope.success(records.completeness(len(found)), data=found[: records.MOST])


def listing(site: Site) -> Response:
    """One record for each job: the initiator's, or else that of this site's first member."""
    given = envelope.read(Listing)
    search = history.Search(records.states(given.status), given.job_id)
    found, count = history.page(site.db, search, given.offset, given.limit)
    listed = []
    for job in found:
        member = job.first_member
        record = _record(site, job, stored.documents(site.db, job.id), member, _description(site, job))
        partners = [party for party in job.plan.parties if party != member.party]
        listed.append({**records.unprefixed(record), "party_id": member.party, "partners": partners})
    return envelope.success(data={"count": count, "jobs": listed})


def stop(site: Site) -> Response:
    return envelope.success(control.describe_stop(*control.stop(site, envelope.read(Stop).job_id)))


def receipt(site: Site, job: Job, notes: Iterable[Remark]) -> Json:
    folder = site.home.job(job.id)
    return {
        "job_id": job.id,
        "code": 0,
        "message": "success",
        "board_url": jobs.board_url(site, job),
        "model_info": model_info(job),
        "dsl_path": folder / "job_dsl.json",
        "runtime_conf_path": folder / "job_runtime_conf.json",
        "runtime_conf_on_party_path": site.home.member(job.id, job.plan.initiator) / job_folders.MEMBER_CONF,
        "train_runtime_conf_path": folder / "train_runtime_conf.json",
        "pipeline_dsl_path": folder / "pipeline_dsl.json",
        "logs_directory": site.home.root / "logs" / job.id,
        "notes": [str(note) for note in notes],
    }


def model_info(job: Job) -> Json:
    return {"model_id": job.plan.model_id, "model_version": job.plan.predicts_with or job.id}


def _fitting(site: Site, given: records.Filter) -> Iterator[Json]:
    states = records.states(given.status)
    for job_id in history.ids(site.db, history.Search(states)) if given.job_id is None else [given.job_id]:
        job = stored.find(site.db, job_id)
        if job is None or (states and job.shown_state not in states):
            continue
        if given.component_name is not None and job.plan.component(given.component_name) is None:
            continue
        if members := given.members(job):
            documents, description = stored.documents(site.db, job.id), _description(site, job)
            yield from (_record(site, job, documents, member, description) for member in members)


def _description(site: Site, job: Job) -> str:
    """FATE has no field for why a job failed or waits, so that goes where its users will see it."""
    outcome = job.status.outcome
    if cause := shown.cause(site, job, outcome.cause if outcome else None):
        return f"{cause}. {cause.advice}"
    return reasons.reason(site, job, site.health()) or ""


def _record(site: Site, job: Job, documents: Documents, member: Member, description: str) -> Json:
    status, plan = job.status, job.plan
    began = job.created if status.started is None else status.started
    return {
        "f_job_id": job.id,
        "f_role": member.role,
        "f_party_id": str(member.party),
        "f_status": records.status(job.shown_state),
        "f_progress": job.progress,
        "f_description": description,
        "f_tag": "job_end" if job.shown_state.ended else "",
        "f_initiator_role": plan.initiator.role,
        "f_initiator_party_id": str(plan.initiator.party),
        "f_is_initiator": member == plan.initiator,
        "f_roles": by_role(plan.members),
        "f_cores": plan.cores,
        "f_resource_in_use": status.slots > 0,
        "f_dsl": documents.dsl,
        "f_runtime_conf": documents.conf,
        "f_runtime_conf_on_party": conf_for_member(documents.conf, plan, member),
        "f_train_runtime_conf": job_folders.train_conf(site.db, job),
        "f_elapsed": None if status.ended is None else max(0, round(1000 * (status.ended - began))),
        **records.times(create=job.created, start=status.started, update=status.ended or began, end=status.ended),
    }


ROUTES: Routes = {
    ("POST", "job/submit"): ("submitter", submit),
    ("POST", "job/query"): ("viewer", query),
    ("POST", "job/list/job"): ("viewer", listing),
    ("POST", "job/stop"): ("submitter", stop),
    **reruns.ROUTES,
}
