"""The files that a job's tasks read and wrote at this site, with their digests."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fedflow.scheduler.assign import find_output
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import graph
from fedflow.spec.attempt import Output
from fedflow.spec.job import Job
from fedflow.spec.plan import Source
from fedflow.store import jobs, lifecycle, tables

Kind = Literal["table", "model"]


@dataclass(frozen=True)
class File:
    name: str
    kind: Kind
    rows: int | None
    bytes: int | None  # None, like the digest, if the file is gone
    sha256: str | None
    version: str | None = None  # of an uploaded table


@dataclass
class Files:
    """Of one job. A file that several of its tasks share is read once."""

    site: Site
    job: Job
    _digests: dict[Path, tuple[int, str] | tuple[None, None]] = field(default_factory=dict)

    def inputs(self, task: tasks.Task) -> list[File]:
        if not task.local or task.member not in task.component.runners:
            return []
        sources: list[tuple[Source, Kind]] = [(s, "table") for s in graph.tables(task.component)]
        sources += [(s, "model") for s in (task.component.model, *task.component.consults) if s]
        return [*self._pinned(task), *(file for source, kind in sources for file in self._read(task, source, kind))]

    def outputs(self, task: tasks.Task) -> list[File]:
        return [self._file(output.name, output) for output in task.attempt.outputs if task.local]

    def _pinned(self, task: tasks.Task) -> Iterator[File]:
        if version_id := lifecycle.pins(self.site.db, self.job.id).get((task.component.name, *task.member)):
            version = tables.pinned(self.site.db, self.job.id).get((task.component.name, task.member))
            name = str(tasks.source_table(self.site, task.component, task.member))
            digest = self._digest(tables.path(self.site.home, version_id))
            yield File(name, "table", version.rows if version else None, *digest, version_id)

    def _read(self, task: tasks.Task, source: Source, kind: Kind) -> Iterator[File]:
        name, holder_id = f"{source.component}.{source.output}", self.job.plan.trained_by or ""
        holder = jobs.find(self.site.db, holder_id) if source.trained else self.job
        name += f" of job {holder_id}" if source.trained else ""
        if holder is None:
            yield File(name, kind, None, None, None)
        elif output := find_output(holder, source, task.member, kind):
            yield self._file(name, output)

    def _file(self, name: str, output: Output) -> File:
        return File(name, output.kind, output.rows, *self._digest(self.site.home.root / output.path))

    def _digest(self, path: Path) -> tuple[int | None, str | None]:
        if path not in self._digests:
            try:
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                    self._digests[path] = file.tell(), digest
            except FileNotFoundError:
                self._digests[path] = None, None
        return self._digests[path]
