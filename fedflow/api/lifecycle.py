"""Routes for removal, retention and reports."""

import time
from datetime import datetime
from typing import Literal

from pydantic import Field

from fedflow import __version__
from fedflow.api import presenting, views
from fedflow.api.control import Choice, Outcome, Outcomes
from fedflow.api.routing import route
from fedflow.services.disclosure import reports
from fedflow.services.lifecycle import removal, retention, retention_choice
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import planning
from fedflow.spec.plan import Json
from fedflow.spec.states import State
from fedflow.store import jobs


class Cleaning(retention_choice.Limits):
    """A limit that is left out is the site's setting."""

    dry_run: bool = Field(False, description="List what would go, and remove nothing.")


class CleanedItem(views.View):
    kind: retention_choice.Kind = Field(description="`stray` is a file among the uploads that no table stands for.")
    job_id: str | None
    table: str | None
    version: str | None
    since: datetime = Field(description="When its job ended, or it was replaced.")
    bytes: int
    freed_bytes: int = Field(description="Less than `bytes` while another job or table shares its files.")
    reason: str


class Cleaned(views.View):
    dry_run: bool
    limits: dict[str, float] = Field(description="Those that were applied.")
    items: list[CleanedItem]
    events: int = Field(description="How many go.")
    freed_bytes: int
    remaining_bytes: int | None = Field(description="What then counts against the budget. Null without one.")
    problem: str | None = Field(description="Says so if the budget cannot be met.")


class ReportFile(views.View):
    name: str
    kind: Literal["table", "model"]
    version: str | None = Field(description="Of the table that a Reader read.")
    rows: int | None
    bytes: int | None
    sha256: str | None = Field(description="Of the file as it is stored: Parquet for a table, JSON for a model.")
    removed: bool = Field(description="The file is gone, and so has no size or digest.")


class ReportTask(views.Task):
    module_version: int
    parameters: Json = Field(description="With the defaults filled in. Empty if this site may not see them.")
    reused_from: str | None = Field(description="The job whose outputs it took over.")
    inputs: list[ReportFile] = Field(description="Like the outputs: of the latest attempt, and only of a local task.")
    outputs: list[ReportFile]


class ReportModel(views.View):
    version: str | None = Field(description="As the conf gives it, which may be a deployed version or a tag.")
    job_id: str = Field(description="The job that trained it.")


class Report(views.View):
    job: views.JobSummary
    release: str = Field(description="Of fedflow at this site now. Each attempt names the one that ran it.")
    seed: int
    model: ReportModel | None = Field(description="The one that a predict job used.")
    tasks: list[ReportTask]


@route("POST", "jobs/remove", needs="admin")
def remove_jobs(site: Site, body: Choice) -> Outcomes:
    """Remove jobs and their files from this site.

    A job that has not started is stopped first. One that runs, is pinned or is needed is refused with the reason, and
    the rest are removed.
    """
    selection = body.select(site)
    items = [
        Outcome(job_id=verdict.job_id, done=verdict.removed, message=verdict.message)
        for verdict in removal.remove(site, selection.ids)
    ]
    return Outcomes(items=items, unknown=selection.unknown)


@route("POST", "retention", needs="admin")
def apply_retention(site: Site, body: Cleaning) -> Cleaned:
    """Remove old logs, intermediate tables, replaced versions and events now, or list what would go."""
    limits = retention.configured(site).model_copy(update=body.model_dump(exclude_none=True, exclude={"dry_run"}))
    cleaned = retention.clean(site, limits, time.time(), dry_run=body.dry_run)
    return Cleaned(
        dry_run=body.dry_run,
        limits=limits.model_dump(exclude_none=True),
        items=[_cleaned_item(choice.item, choice.reason, freed) for choice, freed in cleaned.removed],
        events=cleaned.events,
        freed_bytes=cleaned.freed,
        remaining_bytes=cleaned.left,
        problem=cleaned.shortfall,
    )


@route("GET", "jobs/<job_id>/report", needs="submitter")
def get_job_report(site: Site, job_id: str) -> Report:
    """Show what a job was made from, and what each attempt cost.

    The digests are computed for each request, which takes as long as reading the files.
    """
    job, model = jobs.get(site.db, job_id), None
    if job.plan.trained_by:
        wanted = planning.wanted_model(jobs.documents(site.db, job.id).conf)
        model = ReportModel(version=wanted[1] if wanted else None, job_id=job.plan.trained_by)
    files = reports.Files(site, job)
    return Report(
        job=presenting.job_summaries(site, [job])[0],
        release=__version__,
        seed=job.plan.seed,
        model=model,
        tasks=[_report_task(site, task, files) for task in tasks.listing(job)],
    )


def _cleaned_item(item: retention_choice.Item, reason: str, freed: int) -> CleanedItem:
    return CleanedItem(
        kind=item.kind,
        job_id=item.job_id,
        table=str(item.table) if item.table else None,
        version=item.version_id,
        since=presenting.moment(item.since),
        bytes=retention_choice.size(item.files),
        freed_bytes=freed,
        reason=reason,
    )


def _report_task(site: Site, task: tasks.Task, files: reports.Files) -> ReportTask:
    step = task.job.status.steps[task.component.name]
    return ReportTask(
        **dict(presenting.task(site, task)),
        module_version=task.component.module_version,
        parameters=tasks.parameters(site, task),
        reused_from=step.origin.job_id if step.origin and task.attempt.state is State.SUCCESS else None,
        inputs=[ReportFile(**vars(file), removed=file.sha256 is None) for file in files.inputs(task)],
        outputs=[ReportFile(**vars(file), removed=file.sha256 is None) for file in files.outputs(task)],
    )
