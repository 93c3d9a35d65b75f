"""Wait until this process is the site's one scheduler."""

import json
import logging
import os
import socket
import time

import psutil

from fedflow.store import lease
from fedflow.store.database import Database

log = logging.getLogger(__name__)
RENEW_SECONDS = 1.0
LEASE_SECONDS = 6.0


def win(db: Database) -> int:
    """Gives the new epoch. The lease is free once its holder is dead, or has not renewed it for a while."""
    seen, since = lease.read(db), time.monotonic()
    while True:
        if _holder(seen) is None or time.monotonic() - since > LEASE_SECONDS:
            epoch = lease.take(db, seen, json.dumps(_describe(psutil.Process())))
            if epoch is not None:
                return epoch
        time.sleep(0.25)
        if (current := lease.read(db)) != seen:
            seen, since = current, time.monotonic()


def _describe(process: psutil.Process) -> list[str | int]:
    return [socket.gethostname(), process.pid, round(process.create_time() - psutil.boot_time())]


def _holder(seen: lease.Lease) -> psutil.Process | None:
    """The holder's process, if it lives. A wrong guess is safe, because the epoch fences."""
    if seen.holder is None:
        return None
    described = json.loads(seen.holder)
    try:
        process = psutil.Process(described[1])
        alive = process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE
        return process if alive and _describe(process) == described else None
    except psutil.Error:
        return None
