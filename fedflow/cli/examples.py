"""The command that gives the example jobs to a user who has no checkout."""

import shlex
import shutil
from pathlib import Path

import click

from fedflow import bundled
from fedflow.cli.command import Command, answer
from fedflow.spec.errors import Conflict


@click.command(cls=Command)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="conf/examples")
def examples(folder: Path) -> None:
    """Write the example jobs and their tables.

    FOLDER must be new or empty. By default it is `conf/examples`, where the docs expect them. No site is needed.
    """
    if folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} already holds files. Use those, or name another folder.")
    source = bundled.folder("conf") / "examples"
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    place = shlex.quote(str(folder))
    answer(
        {"folder": str(folder.resolve())},
        f"Wrote {folder}. With `fedflow server` running in another terminal, try:\n"
        f"  fedflow upload {place}/*.csv\n"
        f"  fedflow submit -c {place}/hetero_lr_conf.json --wait",
    )
