"""Tell a restart of the server, which keeps every letter, from a restart of the machine, which may not."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from fedflow.home import Home, publish


def name_this_boot(home: Home) -> str:
    """A random name that lasts as long as the mailboxes can be trusted. When it changes, they are emptied."""
    marker, machine = home.run / "boot", _machine_boot()
    with suppress(FileNotFoundError, ValueError):
        seen, name = marker.read_text().split()
        if seen == machine and home.mail.is_dir():
            return name
    marker.unlink(missing_ok=True)
    shutil.rmtree(home.mail, ignore_errors=True)
    home.mail.mkdir(mode=0o700, exist_ok=True)
    name = secrets.token_hex(8)
    with publish(marker) as file:
        file.write(f"{machine} {name}\n".encode())
    return name


def _machine_boot() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return str(round(psutil.boot_time() / 60))
