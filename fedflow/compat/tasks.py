"""The routes that find this site's tasks and their output tables, and that delete those tables."""

from flask import Response

from fedflow.compat import envelope, records
from fedflow.compat.routes import Routes
from fedflow.services.callers import shown
from fedflow.services.lifecycle import cleaning
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.ids import task_id
from fedflow.spec.module import JobOutput
from fedflow.spec.plan import Json
from fedflow.store import jobs, task_search


class Listing(records.Filter, records.Paging):
    pass


class Clean(records.Filter):
    job_id: str


def query(site: Site) -> Response:
    found, count = _find(site, envelope.read(records.Filter))
    if not found:
        raise NotFound("No task at this site fits.")
    return envelope.success(records.completeness(count), data=[_record(site, task) for task in found])


def listing(site: Site) -> Response:
    given = envelope.read(Listing)
    found, count = _find(site, given, given.offset, given.limit)
    return envelope.success(data={"count": count, "tasks": [records.unprefixed(_record(site, task)) for task in found]})


def view(site: Site) -> Response:
    found, count = _find(site, envelope.read(records.Filter))
    data = [
        {
            **_place(task),
            **{f"f_{name}": value for name, value in table.items()},
            "f_description": "",
            **records.times(create=task.attempt.ended, update=task.attempt.ended),
        }
        for task in found
        for table in output_tables(site, task)
    ]
    if not data:
        raise NotFound("No task at this site both fits and has an output table.")
    return envelope.success(records.completeness(count), data=data)


def clean(site: Site) -> Response:
    given = envelope.read(Clean)
    job = jobs.get(site.db, given.job_id)
    found, _ = _find(site, given, limit=len(job.attempts))
    if not found:
        raise NotFound(f"No task of job {job.id} at this site fits.")
    cleaning.delete_output_tables(site, job.id, [(task.component.name, task.member) for task in found])
    return envelope.success("The output tables are deleted. Metrics, models and logs stay until the job is removed.")


def output_tables(site: Site, task: tasks.Task) -> list[Json]:
    """Those that are still here, under the names by which a Reader takes them."""
    kept = (o for o in task.attempt.outputs if o.kind == "table" and (site.home.root / o.path).exists())
    named = (JobOutput(task.job.id, task.component.name, output.name) for output in kept)
    return [
        {"data_name": table.output, "table_name": table.name, "table_namespace": table.namespace} for table in named
    ]


def parameters(site: Site, task: tasks.Task) -> Json:
    return {"ComponentParam": tasks.parameters(site, task), "module": task.component.module}


def _find(
    site: Site, given: records.Filter, offset: int = 0, limit: int = records.MOST
) -> tuple[list[tasks.Task], int]:
    states = records.states(given.status)
    search = task_search.Search(given.job_id, given.component_name, given.role, given.party_id, states)
    page, count = task_search.page(site.db, search, offset, limit)
    wanted, found = set(page), jobs.load(site.db, {task.job_id for task in page})
    known = (task for job_id in sorted(found, reverse=True) for task in tasks.listing(found[job_id]))
    return [task for task in known if (task.job.id, task.component.name, task.member) in wanted], count


def _place(task: tasks.Task) -> Json:
    return {
        "f_job_id": task.job.id,
        "f_component_name": task.component.name,
        "f_task_id": task_id(task.job.id, task.component.name),
        "f_task_version": task.attempt.number,
        "f_role": task.member.role,
        "f_party_id": str(task.member.party),
    }


def _record(site: Site, task: tasks.Task) -> Json:
    attempt, initiator = task.attempt, task.job.plan.initiator
    started, ended = attempt.started, attempt.ended
    cause = shown.cause(site, task.job, attempt.cause)
    return {
        **_place(task),
        "f_component_module": task.component.module,
        "f_component_parameters": parameters(site, task),
        "f_status": records.status(attempt.state),
        "f_party_status": records.status(attempt.state),
        "f_error_report": str(cause or ""),
        "f_initiator_role": initiator.role,
        "f_initiator_party_id": str(initiator.party),
        "f_run_on_this_party": True,
        "f_auto_retries": task.component.policy.retries,
        "f_auto_retry_delay": task.component.policy.retry_delay,
        "f_elapsed": None if started is None or ended is None else max(0, round(1000 * (ended - started))),
        **records.times(create=attempt.created, start=started, update=ended or started or attempt.created, end=ended),
    }


ROUTES: Routes = {
    ("POST", "job/task/query"): ("viewer", query),
    ("POST", "job/list/task"): ("viewer", listing),
    ("POST", "job/data/view/query"): ("viewer", view),
    ("POST", "job/clean"): ("admin", clean),
}
