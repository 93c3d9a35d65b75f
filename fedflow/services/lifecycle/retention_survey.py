"""Find what retention may remove, and how much room is taken.

The folders under `logs` and `tables` are the index, so a job that has been pruned costs nothing. Checkpoints lie in a
job's own folder, which stays. They are looked for once after a job's events, and if there are some, the job gets a
folder under `tables`.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fedflow.services.lifecycle.needs import Needs
from fedflow.services.lifecycle.retention_choice import File, Item, Kind, Limits, size
from fedflow.services.site import Site
from fedflow.spec.module import TableName
from fedflow.store import events, lifecycle, progress, removal_files, tables

_PROGRESS = "retention"


@dataclass(frozen=True)
class Survey:
    items: list[Item]
    used: int | None  # measured only for a budget


@dataclass(frozen=True)
class Free:
    """What nothing protects. It stays true only inside the transaction that read it."""

    ends: dict[str, float]  # of the jobs that are closed and not pinned
    outputs: set[str]  # those of them whose outputs no open job needs
    versions: set[str]


def find_free(site: Site, needs: Needs, job_ids: Collection[str], versions: dict[str, TableName]) -> Free:
    """A Reader's output is the version's own file, so whatever protects a job's outputs protects what it read."""
    needed, readers = needs.current(), lifecycle.readers(site.db, versions)
    ends = lifecycle.ends(site.db, set(job_ids).union(*readers.values()))
    outputs = {job_id for job_id in ends if all(need.kind != "outputs" for need in needed.get(job_id, ()))}
    unread = {version for version, table in versions.items() if table not in needed and readers[version] <= outputs}
    return Free(ends, outputs, unread)


def index_checkpoints(site: Site) -> None:
    newest = events.newest(site.db)
    for job_id in _unindexed(site):
        with site.db.writing():
            if lifecycle.exists(site.db, job_id):
                removal_files.tables_of(site.home, job_id).parent.mkdir(mode=0o700, exist_ok=True)
                removal_files.tables_of(site.home, job_id).mkdir(mode=0o700, exist_ok=True)
    progress.write(site.db, _PROGRESS, {"event": newest})


def survey(site: Site, needs: Needs, limits: Limits, now: float) -> Survey:
    home, measuring = site.home, limits.budget is not None
    folders: dict[Kind, set[str]] = {}
    if measuring or limits.keep_logs_days is not None:
        folders["logs"] = removal_files.job_ids(home, "logs")
    if measuring or limits.keep_intermediate_days is not None:
        folders["intermediate"] = removal_files.job_ids(home, "tables") | _unindexed(site)
    uploads = removal_files.upload_ids(home)  # before the rows, so that a new upload is never taken for a stray
    old = lifecycle.old_versions(site.db)
    free = find_free(site, needs, set().union(*folders.values()), {version.id: version.table for version in old})

    items, kept = [], list[Path]()
    for kind, job_ids in folders.items():
        for job_id in job_ids:
            if job_id not in (free.ends if kind == "logs" else free.outputs):
                kept += paths(site, kind, job_id) if measuring else []
            elif measuring or limits.is_expired(kind, free.ends[job_id], now):
                items.append(Item(kind, free.ends[job_id], _files(paths(site, kind, job_id)), job_id))
    for version in old:
        kind = "replaced" if version.replaced else "intermediate"
        if version.id in free.versions and (measuring or limits.is_expired(kind, version.since, now)):
            files = _files([tables.path(home, version.id)])
            items.append(Item(kind, version.since, files, version_id=version.id, table=version.table))
    if known := lifecycle.version_ids(site.db):  # a database with no table at all may well be the wrong one
        items += _strays(site, uploads - known)
    if not measuring:
        return Survey(items, None)
    for job_id in lifecycle.open_jobs(site.db).keys() & folders["logs"]:
        kept += removal_files.checkpoints_of(home, job_id)
    kept += home.server_log.parent.glob(f"{home.server_log.name}*")  # only their rotation removes them
    return Survey(items, size([*_files([*kept, home.uploads]), *(file for item in items for file in item.files)]))


def paths(site: Site, kind: Kind, job_id: str) -> list[Path]:
    """In the order in which they go: the folder that is the index last."""
    if kind == "logs":
        return [site.home.logs(job_id)]
    return [*removal_files.checkpoints_of(site.home, job_id), removal_files.tables_of(site.home, job_id)]


def _unindexed(site: Site) -> set[str]:
    recent = lifecycle.jobs_with_events(site.db, (progress.read(site.db, _PROGRESS) or {}).get("event", 0))
    recent -= removal_files.job_ids(site.home, "tables") if recent else set()
    return {job_id for job_id in recent if removal_files.checkpoints_of(site.home, job_id)}


def _strays(site: Site, version_ids: Iterable[str]) -> Iterator[Item]:
    for version_id in version_ids:
        path = tables.path(site.home, version_id)
        with suppress(FileNotFoundError):  # ctime, because a new name for an old file keeps its mtime
            yield Item("stray", path.stat().st_ctime, _files([path]), version_id=version_id)


def _files(found: Iterable[Path]) -> tuple[File, ...]:
    return tuple(File(s.st_dev, s.st_ino, s.st_size, s.st_nlink) for s in removal_files.files_in(found))
