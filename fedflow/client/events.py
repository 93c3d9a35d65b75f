"""Follows a site's event stream, across restarts of its server."""

import math
import time
from collections.abc import Iterator

from fedflow.rest import Json, Rest
from fedflow.spec.errors import Unavailable
from fedflow.spec.events import Event

_PATIENCE_SECONDS = 120
_LONG_POLL_SECONDS = 2  # well within the time that `Rest.polling` allows a reply
_PAUSE_SECONDS = 0.25  # a busy site answers a long poll at once


def follow(rest: Rest, page: Json, job: str | None, wait: float | None) -> Iterator[Event]:
    """The events of a first page, and those after it, until none has come for `wait` seconds."""
    while True:
        yield from map(Event.model_validate, page["items"])
        if wait == 0 and not page["more"]:
            return
        page = _next_page(rest, page["next"], job, math.inf if wait is None else wait)
        if not page["items"]:
            return


def _next_page(rest: Rest, cursor: int, job: str | None, wait: float) -> Json:
    heard = time.monotonic()
    give_up = heard + wait
    while True:
        try:
            seconds = min(max(give_up - time.monotonic(), 0), _LONG_POLL_SECONDS)
            with rest.polling():
                page = rest.get("events", after=cursor, job_id=job, wait=round(seconds, 3))
        except Unavailable:
            if time.monotonic() >= min(give_up, heard + _PATIENCE_SECONDS):
                raise
        else:
            cursor, heard = page["next"], time.monotonic()
            if page["items"] or heard >= give_up:
                return page
        time.sleep(_PAUSE_SECONDS)
