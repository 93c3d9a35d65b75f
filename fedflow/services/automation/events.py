"""Read the event stream from a cursor."""

import threading
import time
from dataclasses import dataclass

from fedflow.services.running import references
from fedflow.services.site import Site
from fedflow.spec.events import CursorGone, Event
from fedflow.store import events

MAX_WAITERS = 4  # of the 16 threads in each of the API's processes
_POLL_SECONDS = 0.1
_waiters = threading.BoundedSemaphore(MAX_WAITERS)


@dataclass(frozen=True)
class Stretch:
    items: list[Event]
    next: int
    more: bool


def read(site: Site, after: int | None, job: str | None, limit: int, wait: float = 0) -> Stretch:
    """Without `after`, from the oldest that is kept. While too many others wait, this one does not."""
    # A removed job can no longer be resolved, but its events are still there.
    job_id = job if job is None or events.mention(site.db, job) else references.resolve(site, job)
    found = _read(site, events.horizon(site.db) if after is None else after, job_id, limit)
    if found.items or not wait or not _waiters.acquire(blocking=False):
        return found
    try:
        give_up = time.monotonic() + wait
        while not found.items and time.monotonic() < give_up:
            time.sleep(_POLL_SECONDS)
            if events.newest(site.db) != found.next:
                found = _read(site, found.next, job_id, limit)
        return found
    finally:
        _waiters.release()


def _read(site: Site, after: int, job_id: str | None, limit: int) -> Stretch:
    newest = events.newest(site.db)
    items = events.between(site.db, after, newest, limit + 1, job_id)
    advice = "Leave out `after` to start at the oldest event that is kept, or give `latest`."
    if after < (horizon := events.horizon(site.db)):  # read last, in case of a pruning meanwhile
        raise CursorGone(f"Events after the cursor {after} have been pruned, up to event {horizon}. {advice}")
    if after > newest:
        raise CursorGone(
            f"The cursor {after} is beyond the newest event, {newest}, so it comes from another site, or from before "
            f"this one was restored. {advice}"
        )
    more = len(items) > limit
    return Stretch(items[:limit], items[limit - 1].id if more else newest, more)
