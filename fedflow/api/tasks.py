"""Routes for a job's tasks: their logs, metrics and outputs."""

from typing import Any, Literal

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import MAX_OFFSET, Download, Paging, route
from fedflow.api.tables import MEDIA_TYPES, FileFormat, RowRange, Rows, table_file
from fedflow.services import archives
from fedflow.services.arguments import Arguments
from fedflow.services.callers import shown
from fedflow.services.data import tables
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import model_file
from fedflow.spec.errors import Invalid
from fedflow.spec.members import Role
from fedflow.spec.plan import Json
from fedflow.spec.results import Result
from fedflow.store import jobs

_TASK = "jobs/<job_id>/tasks/<component>"


class TaskChoice(Arguments):
    role: Role | None = Field(None, description="By default the initiator's, or else that of the first local member.")
    party_id: int | None = None
    attempt: int | None = Field(None, description="By default the latest.")

    def find(self, site: Site, job_id: str, component: str) -> tasks.Task:
        return tasks.find(site, job_id, component, self.role, self.party_id, self.attempt)


class LogRange(TaskChoice):
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="In bytes: the `next_offset` of the last reply.")
    limit: int = Field(2**18, ge=tasks.LONGEST_CHARACTER, le=2**22, description="In bytes.")


class OutputRange(TaskChoice, RowRange):
    pass


class OutputFormat(TaskChoice, FileFormat):
    pass


class Output(views.View):
    name: str
    kind: Literal["table", "model"]
    rows: int | None


class TaskDetail(views.Task):
    parameters: Json = Field(description="With the defaults filled in.")
    summary: Json
    outputs: list[Output]


class Log(views.View):
    text: str
    next_offset: int
    complete: bool = Field(description="The attempt has ended, and this is the last of its log.")


class Metrics(views.View):
    results: list[Result]
    summary: Json


class TaskResults(Metrics):
    component: str
    module: str
    role: Role
    party_id: int
    local: bool = Field(description="If not, its results and summary are at another site.")
    parameters: Json


class JobResults(views.View):
    tasks: list[TaskResults]


class TableOutput(Rows):
    kind: Literal["table"] = "table"


class ModelOutput(views.View):
    kind: Literal["model"] = "model"
    model: Any


@route("GET", "jobs/<job_id>/tasks", needs="viewer")
def list_tasks(site: Site, job_id: str, query: Paging) -> views.Page[views.Task]:
    """List a job's tasks.

    The coordinator knows every member's; another site knows its own.
    """
    return query.page_of([presenting.task(site, task) for task in tasks.listing(jobs.get(site.db, job_id))])


@route("GET", "jobs/<job_id>/results", needs="viewer")
def get_job_results(site: Site, job_id: str) -> JobResults:
    """Show every task's parameters and results at once."""
    return JobResults(
        tasks=[
            TaskResults(
                component=task.component.name,
                module=task.component.module,
                role=task.member.role,
                party_id=task.member.party,
                local=task.local,
                parameters=tasks.parameters(site, task),
                results=shown.results(site, task) if task.local else [],
                summary=shown.summary(site, task) if task.local else {},
            )
            for task in tasks.listing(jobs.get(site.db, job_id))
        ]
    )


@route("GET", "jobs/<job_id>/logs/download", media_types=("application/zip",), needs="submitter", shows="download")
def download_logs(site: Site, job_id: str) -> Download:
    """Download the logs of all the job's attempts at this site."""
    job = jobs.get(site.db, job_id)
    return Download(f"{job.id}_logs.zip", "application/zip", archives.zip_chunks(tasks.log_folder(site, job)))


@route("GET", _TASK, needs="viewer")
def get_task(site: Site, job_id: str, component: str, query: TaskChoice) -> TaskDetail:
    """Show a task, with its parameters and, if it is local, its summary and outputs."""
    task = query.find(site, job_id, component)
    outputs = task.attempt.outputs if task.local else ()
    return TaskDetail(
        **dict(presenting.task(site, task)),
        parameters=tasks.parameters(site, task),
        summary=shown.summary(site, task) if task.local else {},
        outputs=[Output(name=output.name, kind=output.kind, rows=output.rows) for output in outputs],
    )


@route("GET", f"{_TASK}/log", needs="submitter", shows="log")
def get_log(site: Site, job_id: str, component: str, query: LogRange) -> Log:
    """Read part of a local task's log."""
    page = tasks.log(site, query.find(site, job_id, component), query.offset, query.limit)
    return Log(text=page.text, next_offset=page.next_offset, complete=page.complete)


@route("GET", f"{_TASK}/metrics", needs="viewer")
def get_metrics(site: Site, job_id: str, component: str, query: TaskChoice) -> Metrics:
    """Show the results that a local task has reported so far."""
    task = query.find(site, job_id, component)
    return Metrics(results=shown.results(site, task), summary=shown.summary(site, task))


@route("GET", f"{_TASK}/outputs/<name>", needs="submitter", shows="read")
def get_output(site: Site, job_id: str, component: str, name: str, query: OutputRange) -> TableOutput | ModelOutput:
    """Show a local task's model, or some rows of its table."""
    output, path = tasks.output(site, query.find(site, job_id, component), name)
    if output.kind == "model":
        return ModelOutput(model=model_file.document(path.read_bytes()))
    columns, rows = tables.preview(path, query.offset, query.limit)
    return TableOutput(columns=columns, rows=rows, total=output.rows or 0)


@route(
    "GET",
    f"{_TASK}/outputs/<name>/download",
    media_types=(*MEDIA_TYPES.values(), "application/json", "application/zip"),
    needs="submitter",
    shows="download",
)
def download_output(site: Site, job_id: str, component: str, name: str, query: OutputFormat) -> Download:
    """Download a local task's table, or its model: as JSON, or as npz if it has arrays."""
    output, path = tasks.output(site, query.find(site, job_id, component), name)
    stem = f"{job_id}_{component}_{name}"
    if output.kind == "table":
        return table_file(path, stem, query)
    kind, media_type = ("npz", "application/zip") if path.suffix == model_file.NPZ else ("JSON", "application/json")
    if "format" in query.model_fields_set:
        raise Invalid(f"The output {name} is a model, which comes as {kind}. Leave out `format`.")
    return Download(f"{stem}{path.suffix}", media_type, path)
