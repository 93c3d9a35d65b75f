"""Upload or download a table and record that as a finished job, for clients that wait on a job's id."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from fedflow.home import publish
from fedflow.services.data.tables import Uploaded, check_target, converted, csv_chunks, get
from fedflow.services.disclosure import reads
from fedflow.services.site import Site
from fedflow.spec.conf import frame
from fedflow.spec.errors import Invalid
from fedflow.spec.job import Documents, Job, Outcome, Step, new_job
from fedflow.spec.members import Member
from fedflow.spec.module import TableName
from fedflow.spec.plan import Component, Json, Part, Plan
from fedflow.spec.states import State
from fedflow.store import history, job_folders, jobs, sources, tables

_MEMBER = Member("local", 0)
_UPLOAD, _DOWNLOAD = "Upload", "Download"


def upload(
    site: Site, table: TableName, source: IO[bytes], options: Mapping[str, Any], *, drop: bool
) -> tuple[Job, Uploaded]:
    """`source` is a `tables.scratch_file`. The table and the job appear together or not at all."""
    check_target(site, table, drop=drop)
    started = time.time()
    documents = _documents(_UPLOAD, {**table._asdict(), **options, "drop": drop})
    with converted(site, table, source, options) as uploaded, site.db.writing():
        tables.add(site.db, uploaded.version, replace=drop)
        job = _record(site, documents, started)
    job_folders.write_if_possible(site.db, site.home, job, documents)
    return job, uploaded


def uploads(site: Site, job_id: str | None) -> Iterator[tuple[str, tables.Version]]:
    """Newest first: each upload's job, and the table that its name now stands for, if there still is one."""
    for found in [job_id] if job_id else history.ids(site.db, history.Search(words=_UPLOAD)):
        job = jobs.find(site.db, found)
        if job and (component := job.plan.components[0]).module == _UPLOAD and job.plan.initiator == _MEMBER:
            given = component.parts[0].parameters or {}
            if version := tables.current(site.db, TableName(given["namespace"], given["name"])):
                yield job.id, version


def download(site: Site, table: TableName, output_path: str) -> tuple[Job, Path]:
    """Write a table as CSV on the site's own machine."""
    started, version, target = time.time(), get(site, table), _download_path(site, output_path)
    reads.record(site, "download", **table._asdict(), output_path=str(target))
    try:
        with publish(target) as file:
            file.writelines(csv_chunks(tables.path(site.home, version.id)))
    except OSError as error:
        raise Invalid(f"output_path: {target} cannot be written: {error.strerror}.") from error
    documents = _documents(_DOWNLOAD, {**table._asdict(), "output_path": str(target)})
    with site.db.writing():
        job = _record(site, documents, started)
    job_folders.write_if_possible(site.db, site.home, job, documents)
    return job, target


def _download_path(site: Site, given: str) -> Path:
    otherwise = "`fedflow table download` saves a table anywhere on your own machine."
    if site.settings.download_folder is None:
        raise Invalid(
            f"output_path: the site writes only inside its setting download_folder, which is unset. {otherwise}"
        )
    folder = Path(site.settings.download_folder).resolve()
    target = (folder / given).resolve() if given.isprintable() else folder
    if folder not in target.parents or target.is_relative_to(site.home.root.resolve()):
        raise Invalid(f"output_path: must name a file inside {folder}, and outside the site's home. {otherwise}")
    if any(map(target.is_relative_to, _paths_in_use(site))):
        raise Invalid("output_path: that file is a database, a key or a plug-in of the site. Choose another name.")
    return target


def _paths_in_use(site: Site) -> Iterator[Path]:
    """Those that the settings may place outside the home."""
    for path in sources.sqlite_files(site.home, site.settings):
        yield from (Path(f"{path.resolve()}{suffix}") for suffix in ("", "-wal", "-shm", "-journal"))
    settings = site.settings
    named = (settings.tls_certificate, settings.tls_key, settings.ray_token_file, settings.plugin_folder)
    yield from (Path(name).resolve() for name in named if name)


def _record(site: Site, documents: Documents, started: float) -> Job:
    job = _finished(jobs.new_id(site.db, started), documents.plan, started, max(started, time.time()))
    jobs.insert(site.db, job, documents)
    return job


def _documents(module: str, parameters: Json) -> Documents:
    name = f"{module.lower()}_0"
    part = Part(member=_MEMBER, parameters=parameters)
    component = Component(name=name, module=module, module_version=1, parts=(part,))
    return Documents(
        plan=Plan(initiator=_MEMBER, members=(_MEMBER,), components=(component,)),
        dsl={"components": {name: {"module": module}}},
        conf={**frame(_MEMBER, [_MEMBER]), "component_parameters": {"common": {name: parameters}}},
        pipeline_dsl={},
    )


def _finished(job_id: str, plan: Plan, started: float, ended: float) -> Job:
    job = new_job(job_id, plan, None, started, plan.timeout)  # its one member is this site, whatever its party
    status = replace(
        job.status,
        steps={plan.components[0].name: Step(state=State.SUCCESS)},
        state=State.SUCCESS,
        phase="closed",
        started=started,
        ended=ended,
        outcome=Outcome(State.SUCCESS),
        confirmed=True,
    )
    attempts = tuple(replace(a, state=State.SUCCESS, started=started, ended=ended) for a in job.attempts)
    return replace(job, status=status, attempts=attempts)
