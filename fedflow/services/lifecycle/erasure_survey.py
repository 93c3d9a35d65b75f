"""Find all at this site that was derived from a table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from fedflow.scheduler.assign import kept_by
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.grants import Grant
from fedflow.spec.job import Job
from fedflow.spec.module import TableName
from fedflow.store import deployments, erasure, grants, jobs, lifecycle, lineage, model_tags, removal_files, tables


@dataclass(frozen=True)
class Reach:
    version_ids: set[str]
    job_ids: set[str]  # also of jobs that have been removed


@dataclass(frozen=True)
class KeptModel:
    job_id: str
    components: list[str]
    deployments: list[str]
    tags: list[str]


@dataclass(frozen=True)
class Survey:
    reach: Reach
    versions: list[tables.Version]  # the table's own, and those that jobs saved under a name
    jobs: list[Job]
    grants: list[Grant]  # a grant of a whole namespace is not among them, because it serves other tables too
    models: list[KeptModel]
    size: int


def survey(site: Site, table: TableName) -> Survey:
    db = site.db
    if not (own := erasure.versions_of(db, table)):
        raise NotFound(f"There is no table {table} at this site.")
    reach = follow(site, own, lineage.jobs_of(db, table))
    found = filter(None, (tables.find(db, version_id) for version_id in reach.version_ids))
    versions = sorted((v for v in found if v.table.namespace != f"job {v.job_id}"), key=lambda v: (v.table, v.created))
    names = {table, *(version.table for version in versions if tables.current(db, version.table) == version)}
    revoked = [g for g in grants.listing(db) if g.revoked is None and (g.namespace, g.name) in names]
    drawing = sorted(jobs.load(db, reach.job_ids).values(), key=lambda job: job.id)
    models = [model for job in drawing if (model := _model(site, job))]
    sizes = {(file.st_dev, file.st_ino): file.st_size for file in removal_files.files_in(paths(site, reach))}
    return Survey(reach, versions, drawing, revoked, models, sum(sizes.values()))


def follow(site: Site, version_ids: Iterable[str], job_ids: Iterable[str]) -> Reach:
    """These, the jobs that read them or use their models, the tables that those saved, and so on.

    A job that took over another's outputs read the same versions, so it needs no rule of its own.
    """
    reach, new_versions, new_jobs = Reach(set(), set()), set(version_ids), set(job_ids)
    while new_versions or new_jobs:
        reach.version_ids.update(new_versions)
        reach.job_ids.update(new_jobs)
        written = erasure.versions_written_by(site.db, new_jobs)
        users = erasure.users_of_models(site.db, new_jobs).union(*lifecycle.readers(site.db, new_versions).values())
        users |= _possible_readers(site, {*written.values(), *_saved_names(site, new_jobs)})
        new_versions, new_jobs = written.keys() - reach.version_ids, users - reach.job_ids
    return reach


def paths(site: Site, reach: Reach) -> list[Path]:
    """A log, a result or a summary can quote a cell, so of a task only its model stays."""
    home = site.home
    found = [tables.path(home, version_id) for version_id in reach.version_ids]
    for job_id in reach.job_ids:
        found += [removal_files.tables_of(home, job_id), home.logs(job_id)]
        found += [task.parent for task in home.job(job_id).glob(f"*/*/*/{job_id}_*")]  # role, party, component
    return found


def _saved_names(site: Site, job_ids: Collection[str]) -> set[TableName]:
    """From the plans, since retention may have removed the versions."""
    wishes = (job.plan.on_success for job in jobs.load(site.db, job_ids).values() if job.status.remarks)
    return {TableName(saved.namespace, saved.name) for wish in wishes if wish for saved in wish.tables}


def _possible_readers(site: Site, names: Collection[TableName]) -> set[str]:
    """The jobs that drew on a table of such a name, if the record of which version they read is no longer whole."""
    candidates = {job_id for name in names for job_id in lineage.jobs_of(site.db, name)}
    known = lifecycle.version_ids(site.db) if candidates else set()
    once = (job.id for job in jobs.load(site.db, candidates).values() if job.status.run == 0)  # a rerun drops pins
    return candidates - {job_id for job_id in once if known.issuperset(lifecycle.pins(site.db, job_id).values())}


def _model(site: Site, job: Job) -> KeptModel | None:
    local = [attempt for attempt in job.attempts if job.hosts(attempt.member.party)]
    finished = {a.component for a in local if any(output.kind == "model" for output in a.outputs)}
    checkpointed = {a.component for a in local if kept_by(site.home, job, a.component, a.member).of_any_run()}
    components = sorted(finished | checkpointed)
    deployed, tags = deployments.of_job(site.db, job.id), [tag.name for tag in model_tags.of_job(site.db, job.id)]
    trained = job.plan.job_type == "train" and (components or deployed or tags)
    return KeptModel(job.id, components, deployed, tags) if trained else None
