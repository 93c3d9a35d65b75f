"""The background duties of the server that schedules.

Each is a function of the site, the scheduler's epoch and the time. It reads what is due from the database, and writes
only inside `Site.fenced` with that epoch, so a run that is repeated, or made by a deposed server, does no harm.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from fedflow.services.automation import schedules, sweeps, webhooks
from fedflow.services.disclosure import audit, expiry, ledgers
from fedflow.services.lifecycle import erasure, retention
from fedflow.services.operation import unpairing
from fedflow.services.site import Site
from fedflow.spec.errors import Unavailable
from fedflow.store import ballast, lease, scraps
from fedflow.store.settings import Settings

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


def every_duty(settings: Settings) -> list[Duty]:
    return [
        Duty(schedules.fire_due, 1),
        Duty(sweeps.advance, 0.5),
        *([Duty(webhooks.deliver, 0.5)] if settings.webhook_urls else []),
        Duty(expiry.watch, 5),
        Duty(unpairing.end_stranded, 5),
        Duty(erasure.finish_due, 2),
        Duty(ledgers.close_due, 1),
        Duty(audit.sign_due, 60),
        Duty(retention.enforce, 600),
        Duty(_tidy, 10),
    ]


class Every(IntervalTrigger):  # type: ignore[misc]
    """Skips what was missed while the machine slept. APScheduler would list each such run before it merged them."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds=seconds, timezone="UTC")

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        due: datetime = super().get_next_fire_time(previous_fire_time, now)
        return due if due > now else now + self.interval


def catch_up(timers: BackgroundScheduler, now: datetime) -> None:
    """APScheduler follows the wall clock, so when that steps back, nothing would run until it was there again."""
    for timer in timers.get_jobs():
        if timer.next_run_time - now > 2 * timer.trigger.interval:
            timer.modify(next_run_time=now)


def _tidy(site: Site, _: int, now: float) -> None:
    scraps.sweep_site(site.home, now)
    ballast.keep(site.home)
