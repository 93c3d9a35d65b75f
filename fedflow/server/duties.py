"""The background duties of the server that schedules.

Each is a function of the site, the scheduler's epoch and the time. It reads what is due from the database, and calls
`lease.check` with the epoch in each transaction, so a run that is repeated, or made by a deposed server, does no harm.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from fedflow.services.site import Site
from fedflow.spec.errors import Unavailable
from fedflow.store import ballast, lease, scraps

log = logging.getLogger(__name__)


@dataclass
class Duty:
    work: Callable[[Site, int, float], None]
    seconds: float
    _problem: str | None = None

    def run(self, site: Site, epoch: int) -> None:
        try:
            self.work(site, epoch, time.time())
            self._problem = None
        except (Unavailable, lease.Fenced):
            pass  # ticks report the one, and act on the other
        except Exception as error:
            if str(error) != self._problem:  # it is tried again and again
                log.error("A background duty failed: %s", error, exc_info=not isinstance(error, OSError))
            self._problem = str(error)


def every_duty() -> list[Duty]:
    return [
        Duty(_tidy, 10),
    ]


def _tidy(site: Site, _: int, now: float) -> None:
    scraps.sweep_site(site.home, now)
    ballast.keep(site.home)
