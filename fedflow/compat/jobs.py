"""job/submit, job/query and job/stop."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from flask import Response

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services import control, jobs, reasons, shown
from fedflow.services.arguments import Arguments
from fedflow.services.site import Site
from fedflow.spec.errors import Remark
from fedflow.spec.job import Documents, Job
from fedflow.spec.members import Member, Role
from fedflow.spec.plan import Json
from fedflow.spec.planning import conf_for_member
from fedflow.store import job_folders
from fedflow.store import jobs as stored


class Submit(Arguments):
    job_runtime_conf: dict[Any, Any]
    job_dsl: Any = None


class Query(Arguments):
    job_id: str
    role: Role | None = None
    party_id: int | None = None
    status: str | None = None
    local: Any = None  # FATE's client repeats the role and the party here


class Stop(Arguments):
    job_id: str
    stop_status: Literal["canceled"] = "canceled"


def submit(site: Site) -> Response:
    given = envelope.read(Submit)
    submitted = jobs.submit(site, given.job_runtime_conf, given.job_dsl)
    return envelope.success(jobId=submitted.job.id, data=receipt(site, submitted.job, submitted.notes))


def query(site: Site) -> Response:
    """One record for each of this site's members that fits."""
    given = envelope.read(Query)
    job = stored.find(site.db, given.job_id)
    if job is not None and given.status in (None, job.shown_state):
        fitting = (m for m in job.plan.members if given.role in (None, m.role) and given.party_id in (None, m.party))
        if members := [member for member in fitting if job.hosts(member.party)]:
            documents, description = stored.documents(site.db, job.id), _description(site, job)
            return envelope.success(data=[_record(site, job, documents, member, description) for member in members])
    return envelope.success("no job could be found", data=[])


def stop(site: Site) -> Response:
    return envelope.success(control.describe_stop(*control.stop(site, envelope.read(Stop).job_id)))


def receipt(site: Site, job: Job, notes: Iterable[Remark]) -> Json:
    folder = site.home.job(job.id)
    return {
        "job_id": job.id,
        "code": 0,
        "message": "success",
        "board_url": jobs.board_url(site, job),
        "model_info": {"model_id": job.plan.model_id, "model_version": job.plan.trained_by or job.id},
        "dsl_path": folder / "job_dsl.json",
        "runtime_conf_path": folder / "job_runtime_conf.json",
        "runtime_conf_on_party_path": site.home.member(job.id, job.plan.initiator) / job_folders.MEMBER_CONF,
        "train_runtime_conf_path": folder / "train_runtime_conf.json",
        "pipeline_dsl_path": folder / "pipeline_dsl.json",
        "logs_directory": site.home.root / "logs" / job.id,
        "notes": [str(note) for note in notes],
    }


def _description(site: Site, job: Job) -> str:
    """FATE has no field for why a job failed or waits, so that goes where its users will see it."""
    outcome = job.status.outcome
    if cause := shown.cause(site, job, outcome.cause if outcome else None):
        return f"{cause}. {cause.advice}"
    return reasons.reason(site, job, site.health()) or ""


def _record(site: Site, job: Job, documents: Documents, member: Member, description: str) -> Json:
    status, plan = job.status, job.plan
    trained = plan.trained_by is not None and stored.load(site.db, [plan.trained_by])
    began = job.created if status.started is None else status.started
    return {
        "f_job_id": job.id,
        "f_role": member.role,
        "f_party_id": str(member.party),
        "f_status": job.shown_state,
        "f_progress": job.progress,
        "f_description": description,
        "f_tag": "job_end" if job.shown_state.ended else "",
        "f_initiator_role": plan.initiator.role,
        "f_initiator_party_id": str(plan.initiator.party),
        "f_is_initiator": member == plan.initiator,
        "f_roles": {m.role: [other.party for other in plan.members if other.role == m.role] for m in plan.members},
        "f_cores": plan.cores,
        "f_resource_in_use": status.slots > 0,
        "f_dsl": documents.dsl,
        "f_runtime_conf": documents.conf,
        "f_runtime_conf_on_party": conf_for_member(documents.conf, plan, member),
        "f_train_runtime_conf": stored.documents(site.db, plan.trained_by).conf if plan.trained_by and trained else {},
        "f_elapsed": None if status.ended is None else max(0, round(1000 * (status.ended - began))),
        **_times("create", job.created),
        **_times("start", status.started),
        **_times("update", status.ended or began),
        **_times("end", status.ended),
    }


def _times(event: str, seconds: float | None) -> Json:
    return {
        f"f_{event}_time": None if seconds is None else round(1000 * seconds),
        f"f_{event}_date": None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}",
    }


ROUTES: Routes = {
    ("POST", "job/submit"): ("submitter", submit),
    ("POST", "job/query"): ("viewer", query),
    ("POST", "job/stop"): ("submitter", stop),
}
