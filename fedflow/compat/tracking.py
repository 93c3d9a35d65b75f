"""tracking/component: a task's output tables and its summary."""

import io
import json
import tarfile
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Literal

from flask import Response, request, send_file
from pydantic import Field

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services import reads, shown, tables, tasks
from fedflow.services.arguments import Arguments
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.job import Output
from fedflow.spec.members import Role

_PREVIEW_ROWS = 100


class Place(Arguments):
    job_id: str
    component_name: str
    role: Role | None = None
    party_id: int | None = None
    output_path: Any = None  # where the client saves the reply

    def find(self, site: Site) -> tasks.Task:
        return tasks.find(site, self.job_id, self.component_name, self.role, self.party_id)


class Download(Place):
    limit: int = Field(-1, ge=-1, le=2**53)  # -1: every row
    head: Literal[True] = True


def output_data(site: Site) -> Response:
    found = _tables(site, envelope.read(Place).find(site), "read")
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
    given = envelope.read(Download)
    task = given.find(site)
    found = _tables(site, task, "download")
    if not found:
        raise NotFound(f"{task.component.name} on {task.member} has no output table; it is {task.attempt.state}.")
    with ExitStack() as on_failure:
        packed = on_failure.enter_context(tempfile.TemporaryFile(dir=site.home.run))
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for output, path in found:
                with tempfile.TemporaryFile(dir=site.home.run) as text:  # a tar gives each size before the content
                    text.writelines(tables.csv_chunks(path, None if given.limit < 0 else given.limit))
                    _add(archive, f"{output.name}.csv", text)
                header = json.dumps({"header": tables.preview(path, 0, 0)[0]})
                _add(archive, f"{output.name}.meta", io.BytesIO(header.encode()))
        packed.seek(0)
        on_failure.pop_all()  # the reply closes it
    name = f"job_{task.job.id}_{task.component.name}_{task.member.role}_{task.member.party}_output_data.tar.gz"
    return send_file(packed, "application/gzip", as_attachment=True, download_name=name)


def summary(site: Site) -> Response:
    task = envelope.read(Place).find(site)
    if found := shown.summary(site, task):
        return envelope.success(data=found)
    raise NotFound(f"{task.component.name} on {task.member} has no summary; it is {task.attempt.state}.")


def _tables(site: Site, task: tasks.Task, kind: reads.Kind) -> list[tuple[Output, Path]]:
    found = [(output, path) for output, path in tasks.outputs(site, task) if output.kind == "table"]
    place = {"job_id": task.job.id, "component": task.component.name, "role": task.member.role}
    for output, _ in found:
        reads.record(site, kind, route=request.path, **place, party_id=task.member.party, name=output.name)
    return found


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mtime = content.seek(0, io.SEEK_END), int(time.time())
    content.seek(0)
    archive.addfile(entry, content)


ROUTES: Routes = {
    ("POST", "tracking/component/output/data"): ("submitter", output_data),
    ("GET", "tracking/component/output/data/download"): ("submitter", download_output_data),
    ("POST", "tracking/component/summary/download"): ("viewer", summary),
}
