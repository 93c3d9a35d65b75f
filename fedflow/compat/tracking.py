"""tracking/component: a job's components, and a task's parameters, outputs and summary."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from flask import Response, request
from pydantic import Field

from fedflow.compat import archives, envelope
from fedflow.compat.routes import Routes
from fedflow.compat.tasks import output_tables, parameters
from fedflow.services.arguments import Arguments
from fedflow.services.callers import shown
from fedflow.services.data import tables
from fedflow.services.disclosure import reads
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import model_file
from fedflow.spec.errors import NotFound
from fedflow.spec.job import Output
from fedflow.spec.members import Role
from fedflow.spec.plan import Json
from fedflow.spec.results import Curve
from fedflow.store import jobs

_PREVIEW_ROWS = 100
_LINEAR = ("HeteroLR", "HomoLR", "HeteroLinR", "HeteroPoisson", "HeteroSSHELR", "HeteroSSHELinR")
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
    is_linear = task.component.module in _LINEAR and ("weights" in model or "one_vs_rest" in model)
    meta = {"module_name": task.component.module, "meta_data": tasks.parameters(site, task)}
    return envelope.success(data=_linear_model(site, task, model) if is_linear else model, meta=meta)


def summary(site: Site) -> Response:
    given = envelope.read(Summary)
    if given.filename:
        envelope.expect_file()
    task = given.find(site)
    if not (found := shown.summary(site, task)):
        raise _lacking(task, "summary")
    if given.filename:
        return Response(json.dumps(found, indent=4), mimetype="application/json")
    return envelope.success(data=found)


def _lacking(task: tasks.Task, what: str) -> NotFound:
    return NotFound(f"{task.component.name} on {task.member} has no {what}; it is {task.attempt.state}.")


def _outputs(site: Site, task: tasks.Task, kind: str, use: reads.Kind) -> list[tuple[Output, Path]]:
    found = [tasks.output(site, task, output.name) for output in task.attempt.outputs if output.kind == kind]
    if not task.local:
        tasks.outputs(site, task)  # which says where they are
    place = {"job_id": task.job.id, "component": task.component.name, "role": task.member.role}
    for output, _ in found:
        reads.record(site, use, route=request.path, **place, party_id=task.member.party, name=output.name)
    return found


def _single_quoted(rows: bytes) -> bytes:
    """FATE's pipeline splits rows at commas, so it reads `predict_detail` only with single quotes inside."""
    return _DETAIL.sub(lambda cell: cell[0].replace(b'""', b"'"), rows)


def _linear_model(site: Site, task: tasks.Task, model: Json) -> Json:
    summary = tasks.summary(site, task)
    curves = (r for r in tasks.results(site, task) if isinstance(r, Curve) and (r.name, r.split) == ("loss", "train"))
    losses = {curve.subject: curve.series["loss"] for curve in curves}
    if not (parts := model.get("one_vs_rest")):
        return _single_model(model, summary, losses.get("", [])) | {"needOneVsRest": False}
    names = [str(name) for name in model.get("classes", range(len(parts)))]
    models = [
        _single_model(part, summary.get(name, {}), losses.get(f"class_{name}", []))
        for name, part in zip(names, parts, strict=True)
    ]
    by_class = {"completedModels": models, "oneVsRestClasses": names}
    return {"header": models[0]["header"], "needOneVsRest": True, "oneVsRestResult": by_class}


def _single_model(model: Json, trained: Json, losses: list[float]) -> Json:
    weights = model["weights"]
    if isinstance(weights, list):
        weights = dict(zip(model["columns"], weights, strict=True))
    return {
        "header": list(weights),
        "weight": weights,
        "intercept": model["intercept"],
        "iters": model.get("epochs", trained.get("iterations", len(losses))),
        "lossHistory": losses,
        "isConverged": trained.get("is_converged", False),
        "bestIteration": trained.get("best_iteration", -1),
    }


ROUTES: Routes = {
    ("POST", "tracking/component/list"): ("viewer", components),
    ("POST", "tracking/component/parameters"): ("viewer", task_parameters),
    ("POST", "tracking/component/output/data"): ("submitter", output_data),
    ("GET", "tracking/component/output/data/download"): ("submitter", download_output_data),
    ("POST", "tracking/component/output/data/table"): ("viewer", output_data_tables),
    ("POST", "tracking/component/output/model"): ("submitter", output_model),
    ("POST", "tracking/component/summary/download"): ("viewer", summary),
}
