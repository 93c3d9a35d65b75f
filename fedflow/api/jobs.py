"""Routes for jobs, and the models that they train."""

from typing import Any, Literal

from pydantic import Field, field_validator

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services import jobs, models
from fedflow.services.arguments import Arguments
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.spec.states import State
from fedflow.store import history
from fedflow.store import jobs as stored


class Submission(Arguments):
    conf: dict[Any, Any] = Field(description="The members and their parameters, in FATE's DSL v2 form.")
    dsl: Any = Field(None, description="The graph of components. By default, the conf's `dsl`, or the model's.")


class SubmitHeaders(Arguments):
    idempotency_key: str | None = Field(
        None, alias="Idempotency-Key", min_length=1, description="The same key and body give the same job."
    )


class JobFilter(Paging):
    state: str = Field("", description=f"One or more of {', '.join(State)}, separated by commas.")
    search: str = Field("", max_length=200, description="Words to find in the id, note, modules or party ids.")
    job_type: Literal["train", "predict"] | None = None
    initiator: int | None = Field(None, ge=0, le=MAX_PARTY_ID, description="The initiator's party id.")
    sort: history.Sort = "created"
    order: Literal["asc", "desc"] = "desc"

    @field_validator("state")
    @classmethod
    def _are_states(cls, text: str) -> str:
        if text and not set(text.split(",")) <= set(State):
            raise ValueError(f"must be one or more of {', '.join(State)}, separated by commas")
        return text


class NewNote(Arguments):
    note: str = Field(max_length=2000, pattern=r"^[^\x00]*$")


class DeployChoice(Arguments):
    components: list[str] | None = Field(None, description="Those of the training job to predict with.")
    dsl: Any = Field(None, description="The DSL to predict with, instead of `components`.")


@route("POST", "jobs", statuses=(201, 200))
def submit_job(site: Site, headers: SubmitHeaders, body: Submission) -> tuple[views.Submitted, int]:
    """Submit a job.

    An invalid job is refused with all its faults, and leaves nothing. A repeat of an idempotency key gets 200.
    """
    submitted = jobs.submit(site, body.conf, body.dsl, headers.idempotency_key)
    job = submitted.job
    view = views.Submitted(
        job_id=job.id,
        board_url=jobs.board_url(site, job),
        state=job.shown_state,
        model_id=job.plan.model_id,
        model_version=job.plan.trained_by or job.id,
        notes=presenting.remarks(submitted.notes),
    )
    return view, 200 if submitted.repeated else 201


@route("POST", "jobs/check")
def check_job(site: Site, body: Submission) -> views.Checked:
    """Validate a job without storing it.

    Faults are the answer here, not an error.
    """
    try:
        notes = jobs.check(site, body.conf, body.dsl).notes
    except Invalid as error:
        return views.Checked(valid=False, faults=presenting.remarks(error.faults), notes=[])
    return views.Checked(valid=True, faults=[], notes=presenting.remarks(notes))


@route("GET", "jobs")
def list_jobs(site: Site, query: JobFilter) -> views.Page[views.JobSummary]:
    """List jobs, by default newest first."""
    states = [State(name) for name in query.state.split(",") if name]
    search = history.Search(states, query.search, query.job_type, query.initiator, query.sort, query.order == "desc")
    found, total = history.page(site.db, search, query.offset, query.limit)
    return query.page(presenting.job_summaries(site, found), total)


@route("GET", "jobs/<job_id>")
def get_job(site: Site, job_id: str) -> views.Job:
    """Show a job."""
    return presenting.job_detail(site, stored.get(site.db, job_id))


@route("POST", "jobs/<job_id>/stop")
def stop_job(site: Site, job_id: str) -> views.Stopped:
    """Stop a job on every party.

    A job that has ended keeps its state.
    """
    job, stopped = jobs.stop(site, job_id)
    return views.Stopped(
        job=presenting.job_detail(site, job), stopped=stopped, message=jobs.describe_stop(job, stopped)
    )


@route("PUT", "jobs/<job_id>/note")
def set_job_note(site: Site, job_id: str, body: NewNote) -> views.Note:
    """Replace a job's note. It stays at this site."""
    history.set_note(site.db, stored.get(site.db, job_id), body.note)
    return views.Note(note=body.note)


@route("GET", "jobs/<job_id>/conf")
def get_job_conf(site: Site, job_id: str) -> views.JobConf:
    """Show a job's conf and DSL.

    Only the coordinator has other parties' parameters.
    """
    documents = stored.documents(site.db, job_id)
    return views.JobConf(conf=documents.conf, dsl=documents.dsl)


@route("POST", "models/<version>/deploy", statuses=(201,))
def deploy_model(site: Site, version: str, body: DeployChoice) -> views.Deployment:
    """Make a model version to predict with, from the id of a training job."""
    if body.components is not None and body.dsl is not None:
        raise Invalid("Give `components` or `dsl`, not both.")
    deployment, model = models.deploy(site, None, version, body.components, body.dsl)
    return views.Deployment(
        model_id=model.trained.plan.model_id,
        model_version=deployment.version,
        job_id=deployment.job_id,
        dsl=deployment.dsl,
    )
