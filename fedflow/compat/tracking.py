"""tracking/component: a job's components, and a task's parameters, outputs and summary."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from flask import Response, request
from pydantic import Field

from fedflow.compat import archives, envelope, model_forms
from fedflow.compat.routes import Routes
from fedflow.compat.tasks import output_tables, parameters
from fedflow.services.arguments import Arguments
from fedflow.services.callers import shown
from fedflow.services.data import tables
from fedflow.services.disclosure import reads
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import model_file
from fedflow.spec.attempt import Output
from fedflow.spec.errors import NotFound
from fedflow.spec.members import Role
from fedflow.store import jobs

_PREVIEW_ROWS = 100
_DETAIL = re.compile(rb',"\{""[^{}\n]*\}"(?=,[^,\n]*$)', re.MULTILINE)  # the last cell but one


class WholeJob(Arguments):
    job_id: str


class Place(WholeJob):
    component_name: str
    role: Role | None = None
    party_id: int | None = None
    local: Any = None  # FATE's client repeats the role and the party here
    output_path: Any = None  # where the client saves the reply

    def find(self, site: Site) -> tasks.Task:
        return tasks.find(site, self.job_id, self.component_name, self.role, self.party_id)


class Download(Place):
    limit: int = Field(-1, ge=-1, le=2**53)  # -1: every row
    head: Literal[True] = True


class Summary(Place):
    filename: str | None = None  # asks for the bare summary, which the client saves under this name


def components(site: Site) -> Response:
    job = jobs.get(site.db, envelope.read(WholeJob).job_id)
    return envelope.success(data={"components": [component.name for component in job.plan.components]})


def task_parameters(site: Site) -> Response:
    return envelope.success(data=parameters(site, envelope.read(Place).find(site)))


def output_data_tables(site: Site) -> Response:
    task = envelope.read(Place).find(site)
    tasks.outputs(site, task)  # refuses if they are at another site, or have been removed
    if found := output_tables(site, task):
        return envelope.success(data=found)
    raise _lacking(task, "output table")


def output_data(site: Site) -> Response:
    found = _outputs(site, envelope.read(Place).find(site), "table", "read")
    if not found:
        return envelope.success("no data", data=[])
    previews = [tables.preview(path, 0, _PREVIEW_ROWS) for _, path in found]
    meta = {
        "header": [columns if rows else None for columns, rows in previews],
        "total": [output.rows for output, _ in found],
        "names": [output.name for output, _ in found],
    }
    return envelope.success(data=[rows for _, rows in previews], meta=meta)


def download_output_data(site: Site) -> Response:
    """A gzipped tar with NAME.csv and NAME.meta for each table."""
    envelope.expect_file()
    given = envelope.read(Download)
    task = given.find(site)
    files: dict[str, Iterable[bytes]] = {}
    for output, path in _outputs(site, task, "table", "download"):
        header = tables.preview(path, 0, 0)[0]
        chunks = tables.csv_chunks(path, None if given.limit < 0 else given.limit)
        files[f"{output.name}.csv"] = map(_single_quoted, chunks) if "predict_detail" in header else chunks
        files[f"{output.name}.meta"] = [json.dumps({"header": header}).encode()]
    if not files:
        raise _lacking(task, "output table")
    name = f"job_{task.job.id}_{task.component.name}_{task.member.role}_{task.member.party}_output_data"
    return archives.reply(site, name, files.items())


def output_model(site: Site) -> Response:
    task = envelope.read(Place).find(site)
    found = _outputs(site, task, "model", "read")
    if not found:
        return envelope.success("no data", data={})
    model = model_file.document(found[0][1].read_bytes())
    meta = {"module_name": task.component.module, "meta_data": tasks.parameters(site, task)}
    return envelope.success(data=model_forms.shown(site, task, model), meta=meta)


def summary(site: Site) -> Response:
    given = envelope.read(Summary)
    if given.filename:
        envelope.expect_file()
    task = given.find(site)
    if not (found := shown.summary(site, task)):
        raise _lacking(task, "summary")
    return envelope.document(found, given.filename)


def _lacking(task: tasks.Task, what: str) -> NotFound:
    return NotFound(f"{task.component.name} on {task.member} has no {what}; it is {task.attempt.state}.")


def _outputs(site: Site, task: tasks.Task, kind: str, use: reads.Kind) -> list[tuple[Output, Path]]:
    found = [tasks.output(site, task, output.name) for output in task.attempt.outputs if output.kind == kind]
    if not task.local:
        tasks.outputs(site, task)  # which says where they are
    for output, _ in found:
        reads.record(site, use, route=request.path, **task.place, name=output.name)
    return found


def _single_quoted(rows: bytes) -> bytes:
    """FATE's pipeline splits rows at commas, so it reads `predict_detail` only with single quotes inside."""
    return _DETAIL.sub(lambda cell: cell[0].replace(b'""', b"'"), rows)


ROUTES: Routes = {
    ("POST", "tracking/component/list"): ("viewer", components),
    ("POST", "tracking/component/parameters"): ("viewer", task_parameters),
    ("POST", "tracking/component/output/data"): ("submitter", output_data),
    ("GET", "tracking/component/output/data/download"): ("submitter", download_output_data),
    ("POST", "tracking/component/output/data/table"): ("viewer", output_data_tables),
    ("POST", "tracking/component/output/model"): ("submitter", output_model),
    ("POST", "tracking/component/summary/download"): ("viewer", summary),
}
