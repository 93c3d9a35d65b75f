"""Routes that submit, list and label jobs."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, field_validator

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments, Label
from fedflow.services.running import jobs
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.spec.plan import Json
from fedflow.spec.states import State
from fedflow.store import history, labels
from fedflow.store import jobs as stored


class Documents(Arguments):
    conf: dict[Any, Any] = Field(description="The members and their parameters, in FATE's DSL v2 form.")
    dsl: Any = Field(None, description="The graph of components. By default, the conf's `dsl`, or the model's.")


class Submission(jobs.Options, Documents):
    pass


class SubmitHeaders(Arguments):
    idempotency_key: str | None = Field(
        None, alias="Idempotency-Key", min_length=1, description="The same key and body give the same job."
    )


class JobFilter(Paging):
    state: str = Field("", description=f"One or more of {', '.join(State)}, separated by commas.")
    search: str = Field("", max_length=200, description="Words to find in the id, labels, modules or party ids.")
    tag: Label | None = None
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


class NewLabels(Arguments):
    name: Label | None = None
    tags: tuple[Label, ...] = Field((), max_length=jobs.MAX_TAGS)
    note: str = Field("", max_length=2000, pattern=r"^[^\x00]*$")
    pinned: bool = Field(False, description="Retention and removal leave a pinned job alone.")


class JobConf(views.View):
    conf: Json
    dsl: Json


@route("POST", "jobs", statuses=(201, 200), needs="submitter")
def submit_job(site: Site, headers: SubmitHeaders, body: Submission) -> tuple[views.Submitted, int]:
    """Submit a job.

    An invalid job is refused with all its faults, and leaves nothing. A repeat of an idempotency key gets 200.
    """
    options = jobs.Options.model_validate(body.model_dump(include=set(jobs.Options.model_fields)))
    submitted = jobs.submit(site, body.conf, body.dsl, headers.idempotency_key, options)
    return presenting.submitted(site, submitted), 200 if submitted.repeated else 201


@route("POST", "jobs/check", needs="submitter")
def check_job(site: Site, body: Documents) -> views.Checked:
    """Validate a job without storing it.

    Faults are the answer here, not an error.
    """
    try:
        notes = jobs.check(site, body.conf, body.dsl).notes
    except Invalid as error:
        return views.Checked(valid=False, faults=presenting.remarks(error.faults), notes=[])
    return views.Checked(valid=True, faults=[], notes=presenting.remarks(notes))


@route("GET", "jobs", needs="viewer")
def list_jobs(site: Site, query: JobFilter) -> views.Page[views.JobSummary]:
    """List jobs, by default newest first."""
    states = [State(name) for name in query.state.split(",") if name]
    descending = query.order == "desc"
    search = history.Search(states, query.search, query.job_type, query.initiator, query.sort, descending, query.tag)
    found, total = history.page(site.db, search, query.offset, query.limit)
    return query.page(presenting.job_summaries(site, found), total)


@route("GET", "jobs/<job_id>", needs="viewer")
def get_job(site: Site, job_id: str) -> views.Job:
    """Show a job."""
    return presenting.job_detail(site, stored.get(site.db, job_id))


@route("PATCH", "jobs/<job_id>", needs="submitter")
def label_job(site: Site, job_id: str, body: NewLabels) -> views.Job:
    """Change a job's name, tags or note, or pin it.

    What is left out stays as it is. Labels never leave this site.
    """
    with site.db.writing():
        job = stored.get(site.db, job_id)
        labels.write(
            site.db, job, replace(labels.read(site.db, [job_id])[job_id], **body.model_dump(exclude_unset=True))
        )
    return presenting.job_detail(site, job)


@route("GET", "jobs/<job_id>/conf", needs="viewer")
def get_job_conf(site: Site, job_id: str) -> JobConf:
    """Show a job's conf and DSL.

    Only the coordinator has other parties' parameters.
    """
    documents = stored.documents(site.db, job_id)
    return JobConf(conf=documents.conf, dsl=documents.dsl)
