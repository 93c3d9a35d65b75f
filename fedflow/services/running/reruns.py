"""Run a job that has ended again, from the component that failed or from a named one."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from fedflow.scheduler import rerun
from fedflow.scheduler.enrol import enrol_again
from fedflow.services.running import control
from fedflow.services.running.jobs import Checked, Submitted, plan_with
from fedflow.services.site import Site
from fedflow.services.trained import models
from fedflow.spec import overrides
from fedflow.spec.conf import Roster, merge
from fedflow.spec.errors import Conflict, Invalid, Remark
from fedflow.spec.findings import Findings, unknown
from fedflow.spec.job import Job
from fedflow.spec.job_parameters import read_job_parameters
from fedflow.spec.plan import Json
from fedflow.spec.states import DONE
from fedflow.store import audit, deployments, job_folders, jobs, model_tags, updates

_FIXED = ("job_type", "model_id", "model_version", "inheritance_info")  # job parameters that only a submit reads


class NothingToRun(Conflict):
    """Every component succeeded, and none was named or changed."""


def start(site: Site, job_id: str, components: Sequence[str], parameters: Mapping[str, Any]) -> Submitted:
    """`components` run again even if they succeeded. `parameters` are changes, as `spec/overrides.py` takes them."""
    ended = _closed(site, job_id)
    names = list(ended.status.steps)
    if faults := [Remark("component", unknown("component", name, names)) for name in components if name not in names]:
        raise Invalid("The request is not valid.", faults)
    checked = _changed(site, ended, parameters, {})
    kept = ended.plan.model_dump(include={"seed", "priority", "reuse", "after"})
    plan = checked.documents.plan.model_copy(update=kept)
    documents = checked.documents.model_copy(update={"plan": plan})
    # All that follow a named component are named too, or `reuse` would hand them their own old outputs.
    named = plan.downstream([*components, *_retrained(site, ended)])

    fresh = rerun.afresh(ended, plan, named)
    if not fresh and all(step.state in DONE for step in ended.status.steps.values()):
        raise NothingToRun(
            f"Job {job_id} has nothing left to run. Give `component` to start from one, or `parameters` to change one."
        )
    with site.db.writing():
        _refuse_used_model(site, ended)
        job = rerun.order(ended, plan, named, time.time())
        job = enrol_again(site.db, site.home, site.settings, ended, job, documents, site.modules)
        updates.remove(site.db, job.id)
        audit.record_job(site.db, job, job.arrived)
    site.wake()
    job_folders.write_if_possible(site.db, site.home, job, documents)
    return Submitted(job, checked.notes, repeated=False)


def prepare(site: Site, job_id: str, parameters: Mapping[str, Any], job_parameters: Json) -> Checked:
    """Store changes for the next rerun. The job's documents stay as it ran, so that they fit its results."""
    ended = _closed(site, job_id)
    checked = _changed(site, ended, parameters, job_parameters)
    with site.db.writing():
        _refuse_used_model(site, ended)
        job = jobs.save(site.db, ended, ended, time.time())  # so that of two changes at once, one is refused
        updates.put(site.db, job.id, checked.documents.conf)
        audit.record(site.db, "job.update", time.time(), job_id=job.id)
    return checked


def _closed(site: Site, job_id: str) -> Job:
    job = control.settled(site, job_id, lambda job: job.status.outcome is None or job.status.phase == "closed")
    _refuse_open(job)
    return job


def _changed(site: Site, job: Job, parameters: Mapping[str, Any], job_parameters: Json) -> Checked:
    old = updates.next_conf(site.db, job.id)
    conf = overrides.apply(old, parameters, list(job.status.steps))
    if job_parameters:
        blocks = {key: value for key, value in job_parameters.items() if key in ("common", "role")}
        flat = {key: value for key, value in job_parameters.items() if key not in blocks}
        conf["job_parameters"] = merge([conf.get("job_parameters") or {}, {"common": flat}, blocks])
        before, after = (_job_parameters(document, job) for document in (old, conf))
        fixed = zip(_FIXED, before, after, strict=True)
        if faults := [Remark(name, "cannot change; submit a new job") for name, was, now in fixed if was != now]:
            raise Invalid("The job parameters are not valid.", faults)
    model = models.find(site, None, job.plan.predicts_with) if job.plan.predicts_with else None
    return plan_with(site, conf, jobs.documents(site.db, job.id).dsl, model)


def _job_parameters(conf: Json, job: Job) -> tuple[object, ...]:
    """The values of `_FIXED`."""
    read = read_job_parameters(conf, Roster.of(job.plan.members), job.plan.initiator, Findings())
    return read.job_type, read.model_id, read.model_version, read.inheritance


def _retrained(site: Site, job: Job) -> list[str]:
    """The components whose models have been trained again since they used them."""
    if job.plan.trained_by is None or jobs.get(site.db, job.plan.trained_by).arrived <= job.arrived:
        return []
    return [component.name for component in job.plan.components if component.model and component.model.trained]


def _refuse_open(job: Job) -> None:
    control.refuse_elsewhere(job, "rerun")
    if job.status.outcome is None:
        raise Conflict(f"Job {job.id} has not ended; its state is {job.status.state}. Stop it first, or wait.")
    if job.status.phase != "closed":
        silent = job.open_followers
        why = f"party {silent[0]} has not confirmed its end" if silent else "its tasks are still being stopped"
        raise Conflict(f"Job {job.id} cannot run again yet: {why}.")


def _refuse_used_model(site: Site, job: Job) -> None:
    """A version stands for the job's newest attempts, so a rerun would change the model behind it."""
    uses = [
        *(f"the deployed version {version}" for version in deployments.of_job(site.db, job.id)),
        *(f"the model tag {tag.name}" for tag in model_tags.of_job(site.db, job.id)),
        *(f"job {other}" for other in jobs.predicting_with(site.db, job.id)),
    ]
    if uses:
        raise Conflict(f"The model of job {job.id} is used by {uses[0]}. Submit a new job with `reuse` instead.")
