"""Slow down callers who ask too often, or with wrong credentials."""

import threading
import time
from contextlib import suppress

from fedflow.services.callers.access import WrongCredential
from fedflow.services.callers.rates import Rate, TooOften
from fedflow.services.site import Site
from fedflow.spec.errors import FedflowError, Unavailable
from fedflow.spec.people import Person
from fedflow.store import audit

FREE_FAILURES = 10


class Throttle:
    """One API process's counts. A valid token is counted by its name alone, so nobody else can use up its share."""

    def __init__(self, site: Site) -> None:
        self._site, self._limit = site, site.settings.max_requests_per_second
        self._requests = Rate(self._limit, burst=self._limit)
        self._failures = Rate(1 / 6, burst=FREE_FAILURES)
        self._entries = Rate(1 / 60, burst=FREE_FAILURES)
        self._unrecorded = 0
        self._lock = threading.Lock()

    def count(self, person: Person | None, address: str) -> None:
        if wait := self._requests.take(person or address):
            raise TooOften(f"That is over {self._limit} requests a second, the site's max_requests_per_second.", wait)

    def failed(self, error: WrongCredential, address: str) -> FedflowError:
        """What to answer."""
        self._record(error, address)
        if wait := self._failures.take(address):
            return TooOften(f"{error.message} Too many sign-ins from this address have failed.", wait)
        return error

    def _record(self, error: WrongCredential, address: str) -> None:
        """All addresses share one allowance, because a stranger may have many."""
        with self._lock:
            if self._entries.take(None):
                self._unrecorded += 1
                return
            skipped, self._unrecorded = self._unrecorded, 0
        with suppress(Unavailable):  # the caller is refused either way
            audit.record(self._site.db, "sign_in.fail", time.time(), address=address, name=error.name, skipped=skipped)
