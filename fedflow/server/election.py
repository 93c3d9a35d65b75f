"""Wait until this process is the site's one scheduler."""

import json
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, Unavailable
from fedflow.store import lease
from fedflow.store.database import Database

log = logging.getLogger(__name__)
RENEW_SECONDS = 1.0
_PAUSE = 0.25
_LOOKS = 20  # 5 s without a renewal. Counted, not timed, in case this process was the one that stood still.
_FIRST_LOOKS = 120  # or, on a starved machine, two servers would end each other as they start


def win(db: Database, pulse: Callable[[], None]) -> int:
    """Gives the new epoch. The lease is free once its holder is dead, or has not renewed it for a while."""
    seen, looks, announced, warned = None, 0, False, None
    while True:
        pulse()
        try:
            current = lease.read(db)
            seen, looks = current, looks + 1 if current == seen else 0
            holder, patience = _holder(current), _LOOKS if current.renewals else _FIRST_LOOKS
            if holder and looks >= patience:
                _end(holder, announce=looks == patience)
            elif holder is None and (looks >= patience or not _is_elsewhere(current)):
                if not _is_elsewhere(current):
                    _refuse_another_database(db, current)
                if (epoch := lease.take(db, current, json.dumps(_describe(psutil.Process())))) is not None:
                    return epoch
            elif not announced:
                announced = True
                log.info("Another server schedules this site. This one takes requests, and stands by")
        except Unavailable as error:
            if str(error) != warned:
                log.warning("%s", error)
            seen, warned = None, str(error)
        time.sleep(_PAUSE)


def _refuse_another_database(db: Database, free: lease.Lease) -> None:
    """Two schedulers with a database each would take each other's socket, and sweep each other's letters."""
    if Site.is_served(db.home) and lease.read(db) == free:
        raise Conflict(f"A server is running in {db.home.root} with another database. Give both one database_url.")


def _end(holder: psutil.Process, *, announce: bool) -> None:
    """The epoch keeps a frozen scheduler from writing, but until it is gone it holds the port for peers."""
    if announce:
        log.warning("The scheduler (process %d) has stopped renewing its lease; taking over", holder.pid)
    with suppress(psutil.Error):
        holder.kill()


def _describe(process: psutil.Process) -> list[str | int]:
    """With its start time since boot, which tells it from a later process that has its pid."""
    return [socket.gethostname(), process.pid, round((process.create_time() - psutil.boot_time()) * 100)]


def _is_elsewhere(seen: lease.Lease) -> bool:
    return seen.holder is not None and json.loads(seen.holder)[0] != socket.gethostname()


def _holder(seen: lease.Lease) -> psutil.Process | None:
    """The holder's process, if it lives on this machine."""
    if seen.holder is None:
        return None
    described = json.loads(seen.holder)
    try:
        process = psutil.Process(described[1])
        # A killed process keeps its ports until its last thread is gone.
        dead = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process if not dead and process.pid != os.getpid() and _describe(process) == described else None
    except psutil.Error:
        return None
