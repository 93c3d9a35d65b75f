"""Send every event to each address in the `webhook_urls` setting, at least once and in order."""

import logging
import random
import threading
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fedflow.home import publish
from fedflow.services.automation import webhook_requests
from fedflow.services.automation.webhook_requests import Address
from fedflow.services.site import Site
from fedflow.spec.errors import Unavailable
from fedflow.spec.events import Event
from fedflow.store import events, lease, progress

log = logging.getLogger(__name__)
LONGEST_PAUSE = 600.0
_BATCH = 20  # the most that a crash makes a receiver see again
_senders: dict[Path, threading.Thread] = {}  # by the secret's file, which is one for each home and address


@dataclass(frozen=True)
class Position:
    cursor: int
    delivered: float | None = None
    failures: int = 0  # in a row
    problem: str | None = None
    retry: float | None = None
    lost_until: int | None = None


def addresses(site: Site) -> list[Address]:
    return list({address.id: address for address in map(Address, site.settings.webhook_urls)}.values())


def secret_file(site: Site, address: Address) -> Path:
    return site.home.keys / f"webhook-{address.id}.secret"


def position(site: Site, address: Address) -> Position | None:
    record = progress.read(site.db, f"webhook {address.id}")
    return None if record is None else Position(**record)


def pause_after(failures: int) -> float:
    return min(2.0 ** min(failures - 1, 20), LONGEST_PAUSE) * random.uniform(0.5, 1)


def deliver(site: Site, epoch: int, now: float) -> None:
    """Each address with something due gets a thread, so that a slow one holds up nothing else."""
    for address in addresses(site):
        file = secret_file(site, address)
        if file in _senders and _senders[file].is_alive():
            continue
        at = position(site, address) or _store(site, epoch, address, Position(events.newest(site.db)))
        if not file.exists():
            with site.fenced(epoch), publish(file) as secret:
                secret.write(f"{webhook_requests.new_secret()}\n".encode())
        resting = at.retry is not None and 0 < at.retry - now <= LONGEST_PAUSE  # any longer, and the clock was set back
        if not resting and at.cursor < events.newest(site.db):
            _senders[file] = threading.Thread(target=_catch_up, args=(site, epoch, address, at), daemon=True)
            _senders[file].start()


def _catch_up(site: Site, epoch: int, address: Address, at: Position) -> None:
    try:
        while batch := events.between(site.db, at.cursor, events.newest(site.db), _BATCH):
            if at.cursor < (horizon := events.horizon(site.db)):
                log.warning("The webhook at %s lost the events up to %d, which were pruned", address.origin, horizon)
                at = _store(site, epoch, address, replace(at, cursor=horizon, lost_until=horizon))
                continue
            at = _store(site, epoch, address, _send(site, epoch, address, at, batch))
            if at.problem:
                return
    except (Unavailable, lease.Fenced):
        pass  # whoever schedules goes on from the stored position
    finally:
        site.db.close()


def _send(site: Site, epoch: int, address: Address, at: Position, batch: list[Event]) -> Position:
    file = secret_file(site, address)
    try:
        key = webhook_requests.read_secret(file.read_text("ascii", "replace"))
    except OSError:
        key = None
    if key is None:
        return _failed(address, at, f"keys/{file.name} holds no readable secret; remove it to get a new one")
    for event in batch:
        lease.check(site.db, epoch)
        if problem := webhook_requests.post(address, key, event, site.settings.party_id, time.time()):
            return _failed(address, at, problem)
        at = Position(event.id, delivered=time.time(), lost_until=at.lost_until)
    return at


def _failed(address: Address, at: Position, problem: str) -> Position:
    if problem != at.problem:
        log.warning("The webhook at %s failed, and will be tried again: %s", address.origin, problem)
    return replace(at, failures=at.failures + 1, problem=problem, retry=time.time() + pause_after(at.failures + 1))


def _store(site: Site, epoch: int, address: Address, at: Position) -> Position:
    with site.fenced(epoch):
        progress.write(site.db, f"webhook {address.id}", asdict(at))
    return at
