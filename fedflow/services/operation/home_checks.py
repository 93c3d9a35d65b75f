"""The doctor's checks of a home's files and settings. They need no server and no database, and change nothing."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.spec.addresses import is_loopback
from fedflow.spec.errors import Invalid
from fedflow.spec.health import Finding
from fedflow.store.settings import Settings

_FULL_MB, _LOW_MB = 100, 1000


def examine(home: Home, settings: Settings) -> list[Finding]:
    closed = Finding(subject="home", level="ok", code="ok", message=f"{home.root} is closed to other users")
    valid = Finding(subject="settings", level="ok", code="ok", message="they are valid")
    return [
        *(list(_permissions(home, settings)) or [closed]),
        *(list(_settings(settings)) or [valid]),
        *([] if settings.standalone else [_keys(home, settings)]),
        _disk(home),
    ]


def _permissions(home: Home, settings: Settings) -> Iterator[Finding]:
    if not os.access(home.root, os.R_OK | os.W_OK | os.X_OK):
        message, fix = f"this user cannot write in {home.root}", "Run fedflow as the home's owner, on a writable disk."
        yield Finding(subject="home", level="fault", code="not_writable", message=message, fix=fix)
        return
    secret = [home.run, home.database, home.keys, *sorted(home.keys.glob("*"))]
    if settings.database_url or settings.sources or settings.peer_proxy or settings.webhook_urls:
        secret.append(home.settings)
    for path in (home.root, *secret):
        if mode := _mode(path) & 0o077:
            yield Finding(
                subject="home",
                level="fault" if path in secret or mode & 0o022 else "warning",
                code="open_to_others",
                message=f"{path} is open to other users",
                fix=f"Run `chmod go-rwx` on it.{' If a key was read, rotate it.' if path.parent == home.keys else ''}",
            )


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except OSError:
        return 0


def _settings(settings: Settings) -> Iterator[Finding]:
    def fault(code: str, message: str, fix: str) -> Finding:
        return Finding(subject="settings", level="fault", code=code, message=message, fix=fix)

    for name, path in (("tls_certificate", settings.tls_certificate), ("tls_key", settings.tls_key)):
        if path and not os.access(path, os.R_OK):
            yield fault("invalid", f"{name} names {path}, which cannot be read", f"Correct {name}.")
    if settings.peer_address and not settings.peer_port:
        message = "the card has an address, but nothing listens for peers"
        yield fault("no_listener", message, "Set peer_port, or remove peer_address to only dial out.")
    host = (settings.peer_address or "localhost:").rpartition(":")[0]
    if settings.peer_port and is_loopback(settings.peer_host) and not is_loopback(host):
        yield Finding(
            subject="settings",
            level="warning",
            code="listens_on_loopback",
            message=f"peers dial {settings.peer_address}, but the listener is bound to loopback",
            fix="Set peer_host to 0.0.0.0, unless something on this machine forwards the port.",
        )


def _keys(home: Home, settings: Settings) -> Finding:
    try:
        card = identity.own_card(home, settings)
    except (Invalid, OSError):
        message, fix = f"{identity.key_file(home)} is missing, closed or damaged", "Restore keys/ from a backup."
        return Finding(subject="keys", level="fault", code="unreadable", message=message, fix=fix)
    return Finding(subject="keys", level="ok", code="ok", message=f"party {card.party_id} is {card.fingerprint}")


def _disk(home: Home) -> Finding:
    free = shutil.disk_usage(home.root).free // 10**6
    if free >= _LOW_MB:
        return Finding(subject="disk", level="ok", code="ok", message=f"{free / 1000:.1f} GB are free")
    return Finding(
        subject="disk",
        level="fault" if free < _FULL_MB else "warning",
        code="disk_full",
        message=f"only {free} MB are free",
        fix="Free some space, or set disk_budget_gb.",
    )
