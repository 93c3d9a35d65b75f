"""A file that holds some disk space, and gives it up so that a site can still record why a full disk failed a task."""

import shutil

from fedflow.home import Home, publish

_SIZE = 8 * 2**20  # twice what SQLite's log grows to


def keep(home: Home) -> None:
    if not (home.run / "ballast").exists() and shutil.disk_usage(home.root).free > 3 * _SIZE:
        with publish(home.run / "ballast", durable=False) as file:
            file.write(bytes(_SIZE))


def drop_if_full(home: Home) -> None:
    if (home.run / "ballast").exists() and shutil.disk_usage(home.root).free < _SIZE:
        (home.run / "ballast").unlink(missing_ok=True)
