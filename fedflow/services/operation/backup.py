"""Copy a site, running or not, into one file.

The database is read at one moment, and then the files that it points at. Should one of them have been removed
meanwhile, another round takes a new snapshot, and adds only the files that are new to the archive.
"""

import os
import stat
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fedflow import __version__
from fedflow.home import Home, publish
from fedflow.services.disclosure.audit import is_in_step
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, Invalid
from fedflow.store import audit, backup_file, settings, snapshot
from fedflow.store.backup_contents import Contents, files_under
from fedflow.store.backup_file import Manifest, Writer
from fedflow.store.database import Database
from fedflow.store.sources import SQLITE

_ROUNDS = 20
_COPIED = ("plugin_folder", "tls_certificate", "tls_key", "ray_token_file")
_SITES_OWN = ("run", "keys", "ledgers", "tables", "models", "jobs", "logs", "fedflow.toml")


@dataclass(frozen=True)
class Taken:
    manifest: Manifest
    notes: list[str]


def take(home: Home, target: Path) -> Taken:
    if not home.settings.exists() and not home.database.exists() and not home.run.exists():
        raise Invalid(f"{home.root} is not a site's home.")
    if target.resolve().is_relative_to(home.root):
        raise Invalid("A backup inside the home would be lost with it. Name a file elsewhere.")
    chosen = settings.load(home)
    if chosen.database_url is None and not home.database.exists() and (home.root / "jobs").exists():
        raise Invalid(f"{home.root} has jobs but no database. Set FEDFLOW_DATABASE_URL as for its server.")
    site = Site(home, chosen, Database(home, chosen.database_url), {})
    try:
        if not is_in_step(site):
            raise Conflict(
                f"The database lacks the audit checkpoint that {home.last_signed} names. Set FEDFLOW_DATABASE_URL as "
                "for the site's server; if that is not the cause, run `fedflow audit verify`."
            )
        with publish(target) as file, backup_file.writing(file) as writer:
            audit.record(site.db, "site.backup", time.time(), file=str(target.absolute()))
            manifest, missing = _settle(site, writer)
            writer.finish(manifest)
    finally:
        site.db.close()
    outside = [name for name in _COPIED if (path := getattr(chosen, name)) and _relative(home, path) is None]
    notes = [f"{name} is outside the home, and so not in the backup." for name in outside]
    return Taken(manifest, notes + [f"{path} is missing from the home, and so from the backup." for path in missing])


def _settle(site: Site, writer: Writer) -> tuple[Manifest, list[str]]:
    """A file that two rounds in a row miss was not removed meanwhile: the site itself lacks it."""
    missed: set[str] = set()
    for _ in range(_ROUNDS):
        if copied := _round(site, writer):
            manifest, missing = copied
            if missing <= missed:
                return manifest, sorted(missing)
            missed = missing
    raise Conflict("The site's files kept being removed while they were copied. Try again when that has ended.")


def _round(site: Site, writer: Writer) -> tuple[Manifest, set[str]] | None:
    """None if a key was replaced, or a journal folded, at the moment of the snapshot."""
    home = site.home
    with ExitStack() as held:
        before = _open_tied(home, held)
        with snapshot.reading(site.db.engine) as rows:
            taken, tied = time.time(), _open_tied(home, held)
            if not _agree(before, tied):
                return None
            tables = {table: writer.add(f"database/{table}.jsonl", rows.lines(table)) for table in rows.tables}
            contents = Contents.of(home, rows)
        files = {name: writer.add_file(name, file) for name, file in tied.items()}
    for path in (each for paths in (contents.paths(home), _named_by_settings(site)) for each in paths):
        if (name := str(path.relative_to(home.root))) not in files and (file := _open(path)):
            with file:
                files[name] = writer.add_file(name, file)
    if home.settings.exists():
        files[home.settings.name] = writer.add(f"home/{home.settings.name}", [_portable_settings(home)])
    about = {"schema_version": rows.schema, "release": __version__, "taken": taken, "party_id": site.settings.party_id}
    return Manifest.model_validate({**about, "tables": tables, "files": files}), contents.needed - files.keys()


def _open_tied(home: Home, held: ExitStack) -> dict[str, IO[bytes]]:
    """The files that change in step with rows: keys, the audit log's mark, and the journals of open ledgers."""
    paths = (path for folder in (home.keys, home.journals) for path in files_under(folder))
    # A restored site uses attempts' numbers again, so with the workers' key it would admit the old site's attempts.
    opened = ((path, _open(path)) for path in paths if path != home.worker_key)
    return {str(path.relative_to(home.root)): held.enter_context(file) for path, file in opened if file}


def _agree(before: dict[str, IO[bytes]], after: dict[str, IO[bytes]]) -> bool:
    same = all(name in after and os.path.sameopenfile(f.fileno(), after[name].fileno()) for name, f in before.items())
    return same and all(name in before for name in after if name.startswith("keys/"))


def _open(path: Path) -> IO[bytes] | None:
    try:
        return path.open("rb") if stat.S_ISREG(path.stat().st_mode) else None
    except FileNotFoundError:
        return None


def _named_by_settings(site: Site) -> Iterator[Path]:
    root = site.home.root
    for name in _COPIED:
        if (given := getattr(site.settings, name)) and (inside := _relative(site.home, given)):
            for path in files_under(root / inside) if name == "plugin_folder" else [root / inside]:
                top = path.relative_to(root).parts[0]
                if inside != "." or not (top in _SITES_OWN or top.startswith(site.home.database.name)):
                    yield path


def _relative(home: Home, path: str) -> str | None:
    """From the home, if it is inside."""
    forms = Path(os.path.normpath(home.root / path)), (home.root / path).resolve()
    return next((str(form.relative_to(home.root)) for form in forms if form.is_relative_to(home.root)), None)


def _portable_settings(home: Home) -> bytes:
    """Without the database's address, and with no path that leads back into this home."""
    text = home.settings.read_text("utf-8-sig")
    written = tomllib.loads(text)
    values = {name: value for name, value in written.items() if name != "database_url"}
    for name in values.keys() & {*_COPIED, "download_folder"}:
        values[name] = _relative(home, values[name]) or values[name]
    if isinstance(sources := values.get("sources"), dict):
        files = {name: url.removeprefix(SQLITE) for name, url in sources.items() if url.startswith(SQLITE)}
        values["sources"] = sources | {name: SQLITE + (_relative(home, path) or path) for name, path in files.items()}
    if values != written:
        text = "".join(f"{name} = {settings.as_toml(value)}\n" for name, value in values.items())
    return text.encode()
