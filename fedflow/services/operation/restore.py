"""Make a new home from a backup, on any kind of database. All is built in a draft folder, and moved up at the end."""

import os
import re
import shutil
import time
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fedflow.home import Home, link, publish, sync_folder
from fedflow.scheduler import attempts
from fedflow.spec.attempt import Exit
from fedflow.spec.causes import Cause
from fedflow.spec.errors import Conflict
from fedflow.spec.ids import JOB_ID
from fedflow.spec.job import Job, halt, with_status
from fedflow.spec.states import State
from fedflow.store import audit, jobs, lease, migrate, mysql, queue, settings, snapshot
from fedflow.store.backup_contents import Contents
from fedflow.store.backup_file import Manifest, Reader, inside_home
from fedflow.store.database import Database, open_engine

_DRAFT = ".restoring"


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    ended_jobs: list[str]


def restore(source: Path, home: Home, database_url: str | None) -> Restored:
    """Without `database_url`, onto SQLite. The database that the backup came from is never opened."""
    if database_url is not None:
        mysql.parse(database_url, "The database's address")
    with source.open("rb") as file:
        reader = Reader(source, file)
        manifest = reader.manifest
        if manifest.schema_version > (known := max(migrate.known())):
            raise Conflict(
                f"{source} has schema {manifest.schema_version}, and this release knows up to {known}. Upgrade fedflow."
            )
        with _draft_in(home) as draft, closing(engine := open_engine(draft, database_url)):
            with snapshot.filling(engine):
                _unpack(reader, draft)
                _name_database(reader, draft, database_url)
                migrate.migrate(engine, until=manifest.schema_version)
                if lacking := set(engine.get_tables()) - {"migration", *manifest.tables}:
                    raise reader.damaged(f"it lacks the rows of {min(lacking)!r}")
                for table, entry in manifest.tables.items():
                    snapshot.load(engine, table, reader.read(entry, lines=True))
            with snapshot.emptied_on_failure(engine):
                with closing(Database(draft, database_url)) as db:  # which runs the remaining migrations
                    _check_paths(reader, db)
                    ended = _resume(db, manifest, source, time.time())
                shutil.rmtree(draft.run)
                for path in list(draft.root.iterdir()):
                    path.rename(home.root / path.name)
    return Restored(manifest, ended)


@contextmanager
def _draft_in(home: Home) -> Iterator[Home]:
    """Inside the home, which may be an empty volume of its own. Making it also keeps a second restore out."""
    if home.root.exists() and (found := {path.name for path in home.root.iterdir()} - {"lost+found"}):
        raise Conflict(f"{home.root} is not empty: it holds {min(found)}. Restore into a new or empty folder.")
    made = [folder for folder in (home.root, *home.root.parents) if not folder.exists()]
    draft = Home(home.root / _DRAFT)
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft.root.mkdir(mode=0o700)
    try:
        draft.run.mkdir(mode=0o700)
        yield draft
    except BaseException:
        shutil.rmtree(draft.root, ignore_errors=True)
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
        raise
    draft.root.rmdir()
    with suppress(PermissionError):  # a volume that another user owns; `fedflow doctor` reports its mode
        home.root.chmod(0o700)
    for folder in (home.root, *(folder.parent for folder in made)):
        sync_folder(folder)


def _unpack(reader: Reader, draft: Home) -> None:
    """Only plain files are made, so nothing can lead out of the draft."""
    if sum(entry.size for entry in set(reader.manifest.files.values())) > shutil.disk_usage(draft.root).free:
        raise Conflict(f"The disk of {draft.root.parent} has too little room for the backup's files.")
    first: dict[str, Path] = {}
    for name, entry in reader.manifest.files.items():
        path = draft.root / name
        if entry.name in first:
            link(first[entry.name], path)
            continue
        with publish(path) as file:
            file.writelines(reader.read(entry))
        if entry.executable:
            path.chmod(0o700)
        if entry.modified is not None:
            os.utime(path, (entry.modified, entry.modified))
        first[entry.name] = path


def _name_database(reader: Reader, draft: Home, url: str | None) -> None:
    text = draft.settings.read_bytes() if draft.settings.exists() else b""
    try:
        if "database_url" in tomllib.loads(text.decode()):
            raise ValueError("they name a database")
    except ValueError as error:
        raise reader.damaged(f"its settings cannot be used: {error}") from None
    if url is not None:
        with publish(draft.settings) as file:
            file.write(f"database_url = {settings.as_toml(url)}\n".encode() + text)


def _check_paths(reader: Reader, db: Database) -> None:
    """The site makes paths from its rows without checking them again."""
    try:
        with snapshot.reading(db.engine) as rows:
            contents = Contents.of(db.home, rows)
        for path in (*contents.needed, *contents.outputs, *map("/".join, contents.attempts)):
            inside_home(path)
        if not all(re.fullmatch(JOB_ID, job_id) for job_id in contents.job_ids):
            raise ValueError("a job's id is not one")
    except (ValueError, LookupError, TypeError) as error:
        raise reader.damaged(f"in its rows, {error}") from None


def _resume(db: Database, manifest: Manifest, source: Path, now: float) -> list[str]:
    """Gives the jobs that the restore ends."""
    ended = []
    with db.writing():
        lease.start_afresh(db, now)
    for job_id in sorted(queue.active(db)):
        before = jobs.get(db, job_id)
        job = _cut_off(before)
        for attempt in job.running_here:
            job = attempts.record_exit(job, attempt, Exit("lost", "the site was restored from a backup"), now)
        if job != before:
            jobs.save(db, before, job, now)
        if before.status.outcome is None and job.status.outcome is not None:
            ended.append(job_id)
    details = {"taken": manifest.taken, "release": manifest.release, "ended_jobs": ended}
    audit.record(db, "site.restore", now, file=str(source.absolute()), **details)
    return ended


def _cut_off(job: Job) -> Job:
    """Other sites have gone on with a job that they knew of, and may have forgotten it, so it ends without asking."""
    if job.coordinating and not job.open_followers:
        return job
    # Force makes every report carry the cause, though the job is closed here.
    return with_status(halt(job, State.FAILED, Cause("restored", job.own_party), force=True), confirmed=True)
