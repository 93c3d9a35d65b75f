"""job/rerun and job/parameter/update."""

from collections.abc import Iterator
from typing import Any

from flask import Response

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services.arguments import Arguments
from fedflow.services.running import reruns
from fedflow.services.site import Site
from fedflow.spec import conf
from fedflow.spec.errors import Conflict, Invalid, NotFound
from fedflow.spec.findings import Findings, unknown
from fedflow.spec.job import Job
from fedflow.spec.plan import Json
from fedflow.store import jobs

_WHOLE_JOB = "pipeline"  # FATE's name for all of a job's components


class Rerun(Arguments):
    job_id: str
    component_name: str | None = None
    force: bool = False  # what succeeded runs again too


class Update(Arguments):
    job_id: str
    component_parameters: dict[Any, Any] | None = None
    job_parameters: dict[Any, Any] | None = None
    conf_path: Any = None  # the file that the client read


def rerun(site: Site) -> Response:
    given = envelope.read(Rerun)
    job = jobs.get(site.db, given.job_id)
    names, named = list(job.status.steps), given.component_name
    if named is not None and named not in names and named != _WHOLE_JOB:
        raise NotFound(f"Job {job.id}: {unknown('component', named, names)}")
    forced = ([named] if named in names else names) if given.force else []
    try:
        started = reruns.start(site, job.id, forced, {})
    except reruns.NothingToRun:
        raise Conflict(f"Job {job.id} has nothing left to run. Add --force, or update a parameter first.") from None
    return envelope.success("rerun job success", data={"notes": [str(note) for note in started.notes]})


def update(site: Site) -> Response:
    given = envelope.read(Update)
    if not (given.component_parameters or given.job_parameters):
        raise Invalid("There is nothing to update. Give component_parameters or job_parameters, as in a conf.")
    job = jobs.get(site.db, given.job_id)
    checked = reruns.prepare(site, job.id, _changes(job, given.component_parameters), given.job_parameters or {})
    changed = checked.documents
    data = {
        "components": [new.name for new in changed.plan.components if new != job.plan.component(new.name)],
        "component_parameters": changed.conf.get("component_parameters", {}),
        "job_parameters": changed.conf.get("job_parameters", {}),
        "notes": [str(note) for note in checked.notes],
    }
    return envelope.success(data=data)


def _changes(job: Job, section: object) -> Json:
    """A conf's blocks, as the paths that `spec/overrides.py` takes."""
    found, roster = Findings(), conf.Roster.of(job.plan.members)
    document = found.storable({"component_parameters": section}, "conf")
    changes: Json = {}
    for block in conf.read_blocks(document, "component_parameters", roster, found):
        prefixes = [""] if block.shared else [f"{m.role}[{roster.indexes[m]}]." for m in block.members]
        changes |= {prefix + path: value for prefix in prefixes for path, value in _leaves(block.values)}
    if found.faults:
        raise found.refuse("The update")
    return changes


def _leaves(block: Json) -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{path}", leaf) for path, leaf in _leaves(value))
        else:
            yield key, value


ROUTES: Routes = {
    ("POST", "job/rerun"): ("submitter", rerun),
    ("POST", "job/parameter/update"): ("submitter", update),
}
