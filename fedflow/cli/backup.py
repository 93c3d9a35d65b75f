"""Commands that copy a site into a file, and bring it back."""

import os
import signal
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedflow.cli import files, screen
from fedflow.cli.command import Command, Json, answer, home, remote_url, spelled
from fedflow.home import Home
from fedflow.spec.errors import Conflict, Invalid

if TYPE_CHECKING:
    from fedflow.store.backup_file import Manifest

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command(cls=Command)
@click.argument("path", metavar="FILE", type=_FILE)
@click.option("--force", is_flag=True, help="Write over FILE, once the new backup is whole.")
def backup(path: Path, force: bool) -> None:
    """Copy a site, running or not, into FILE.

    FILE holds the site's private keys and rows, and is not encrypted. Run it on the site's machine, as its user.
    """
    from fedflow.services.operation.backup import take

    place = _local_home()
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise Invalid(f"A backup goes into a plain file, and {path} is not one.")
    files.need_folder_of(path)
    if path.exists() and not force:
        raise Conflict(f"{path} exists. Name another file, or give --force.")
    taken, size = take(place, path), path.stat().st_size
    for note in taken.notes:
        screen.remark(f"Warning: {note}")
    answer(
        {"path": str(path.resolve()), "bytes": size, **_about(taken.manifest), "notes": taken.notes},
        f"Saved {_whose(taken.manifest)} in {path}: {screen.count(len(taken.manifest.files), 'file')} and the "
        f"database, {size:,} bytes.\nIt holds the site's private keys and rows. Guard it as you do the home.",
    )


@click.command(cls=Command)
@click.argument("path", metavar="FILE", type=_FILE)
@click.option(
    "--database-url",
    metavar="URL",
    envvar="FEDFLOW_DATABASE_URL",
    help="An empty MySQL or MariaDB database. By default FEDFLOW_DATABASE_URL, or else SQLite in the home.",
)
def restore(path: Path, database_url: str | None) -> None:
    """Make a new home from the backup in FILE.

    The home must be new or empty. Stop the site that the backup came from before you start this one.
    """
    from fedflow.services.operation import restore as restoring

    place = _local_home()
    restored = restoring.restore(path, place, database_url)
    about = _about(restored.manifest)
    lines = [f"Restored {_whose(restored.manifest)} in {place.root}, as it was at {screen.moment(about['taken_at'])}."]
    lines += [f"Job {job_id} was open at other sites, and ends as failed." for job_id in restored.ended_jobs]
    lines += ["Tokens, grants, peers and tables that were withdrawn since then are back: withdraw them again."]
    lines += [f"Once the old site is stopped, start this one with: {spelled('server')}"]
    answer({"home": str(place.root), **about, "ended_jobs": restored.ended_jobs}, "\n".join(lines))


def _local_home() -> Home:
    if remote_url() and not os.environ.get("FEDFLOW_HOME"):
        raise Invalid("This works on a folder of this machine, not on FEDFLOW_URL. Name the folder with --home.")
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that half a copy is cleared away
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, earlier))
    return home()


def _about(manifest: "Manifest") -> Json:
    taken = datetime.fromtimestamp(manifest.taken, UTC).isoformat()
    return {"party_id": manifest.party_id, "taken_at": taken, "release": manifest.release, "files": len(manifest.files)}


def _whose(manifest: "Manifest") -> str:
    return "the standalone site" if manifest.party_id is None else f"the site of party {manifest.party_id}"


COMMANDS = (backup, restore)
