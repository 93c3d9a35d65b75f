"""Run a job that has ended again, from the component that failed or from a named one."""

import time
from collections.abc import Mapping
from typing import Any

from fedflow.scheduler import rerun
from fedflow.scheduler.enrol import enrol_again
from fedflow.services import control, models
from fedflow.services.jobs import Submitted, plan_with
from fedflow.services.site import Site
from fedflow.spec import overrides
from fedflow.spec.errors import Conflict, Invalid, Remark
from fedflow.spec.findings import unknown
from fedflow.spec.job import Job
from fedflow.spec.states import DONE
from fedflow.store import audit, deployments, job_folders, jobs, model_tags


def start(site: Site, job_id: str, component: str | None, parameters: Mapping[str, Any]) -> Submitted:
    """`parameters` are changes, as `spec/overrides.py` takes them."""
    ended = control.settled(site, job_id, lambda job: job.status.outcome is None or job.status.phase == "closed")
    _refuse_open(ended)
    names, old = list(ended.status.steps), jobs.documents(site.db, job_id)
    if component is not None and component not in names:
        raise Invalid("The request is not valid.", [Remark("component", unknown("component", component, names))])
    model = models.find(site, None, ended.plan.predicts_with) if ended.plan.predicts_with else None
    checked = plan_with(site, overrides.apply(old.conf, parameters, names), old.dsl, model)
    kept = ended.plan.model_dump(include={"seed", "priority", "reuse", "after"})
    plan = checked.documents.plan.model_copy(update=kept)
    documents = checked.documents.model_copy(update={"plan": plan})
    # All that follow a named component are named too, or `reuse` would hand them their own old outputs.
    named = plan.downstream([*([component] if component else []), *_retrained(site, ended)])

    fresh = rerun.afresh(ended, plan, named)
    if not fresh and all(step.state in DONE for step in ended.status.steps.values()):
        raise Conflict(
            f"Job {job_id} has nothing left to run. Give `component` to start from one, or `parameters` to change one."
        )
    with site.db.writing():
        _refuse_used_model(site, ended)
        job = rerun.order(ended, plan, named, time.time())
        job = enrol_again(site.db, site.home, site.settings, ended, job, documents, site.modules)
        audit.record_job(site.db, job, job.arrived)
    site.wake()
    job_folders.write_if_possible(site.db, site.home, job, documents)
    return Submitted(job, checked.notes, repeated=False)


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
