"""A site's Prometheus metrics. Each scrape reads the database and asks the site process, so all workers agree."""

import itertools
import shutil
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import generate_latest
from prometheus_client.utils import floatToGoString

from fedflow import __version__
from fedflow.services.site import Site
from fedflow.spec.activity import Activity, Spread
from fedflow.spec.errors import Unavailable
from fedflow.spec.health import Health, QueueMode
from fedflow.store import census, jobs, queue

_FRONT = 10  # jobs whose wait is looked at; only priority puts an older one behind them


def exposition(site: Site, replies: Mapping[int, int]) -> bytes:
    """`replies` counts this server's HTTP replies by status. What cannot be known now is left out, not given as 0."""
    return generate_latest(_Collector(site, replies))


@dataclass(frozen=True)
class _Collector:
    site: Site
    replies: Mapping[int, int]

    def collect(self) -> Iterator[Metric]:
        yield _gauge("info", "The release of this server.", {__version__: 1}, "version")
        yield _counter("http_requests", "Requests that this server has answered.", self.replies, "status")
        yield _gauge("disk_free_bytes", "Free space on the home's disk.", shutil.disk_usage(self.site.home.root).free)
        try:
            stored = list(_stored(self.site))
        except Unavailable:
            stored = []
        yield _gauge("database_up", "Whether the database answers.", bool(stored))
        yield from stored
        health = self.site.health()
        yield from _live(health)
        if health.activity:
            yield from _totals(health, health.activity)


def _stored(site: Site) -> Iterator[Metric]:
    counted, mode = census.take(site.db), queue.controls(site.db).mode
    front, now = jobs.load(site.db, queue.first_waiting(site.db, _FRONT)).values(), time.time()
    longest = max([0.0, *(now - job.arrived for job in front)])
    yield _gauge("jobs", "Jobs that have not ended.", counted.by_state, "state")
    yield _gauge("queue_depth", "Waiting jobs that are neither held nor following another.", counted.in_line)
    yield _gauge("queue_longest_wait_seconds", "The longest wait so far at the front of the queue.", longest)
    yield _gauge("queue_mode", "1 for the queue's mode.", {each: each == mode for each in get_args(QueueMode)}, "mode")


def _live(health: Health) -> Iterator[Metric]:
    yield _gauge("scheduler_up", "Whether the scheduler moves jobs.", health.problem is None)
    if health.load:
        yield _gauge("slots", "The site's slots.", health.load.slots)
        yield _gauge("slots_free", "Slots that no job holds.", health.load.free)
    links = health.links.items()
    delays = {party: link.latency_ms / 1000 for party, link in links if link.latency_ms is not None}
    yield _gauge("peer_up", "Whether the link to a party is up.", {party: link.up for party, link in links}, "party")
    yield _gauge("peer_round_trip_seconds", "The last ping of a party.", delays, "party")


def _totals(health: Health, activity: Activity) -> Iterator[Metric]:
    yield _histogram("tick_seconds", "How long the scheduler's ticks took.", activity.ticks)
    yield _histogram("queue_wait_seconds", "How long jobs waited before they started.", activity.waits)
    yield _counter("jobs_ended", "Runs of jobs that have ended.", activity.jobs, "state")
    yield _counter("attempts_ended", "Attempts that ran at this site, and have ended.", activity.attempts, "state")
    for name, moved in (("sent", activity.sent), ("received", activity.received)):
        by_party = {party: moved.get(party, 0) for party in health.links}
        yield _counter(f"peer_{name}_bytes", f"Bytes of task messages {name} on a party's link.", by_party, "party")


def _gauge(name: str, meaning: str, value: float | Mapping[Any, float], label: str = "") -> Metric:
    if not isinstance(value, Mapping):
        return GaugeMetricFamily(f"fedflow_{name}", meaning, value)
    family = GaugeMetricFamily(f"fedflow_{name}", meaning, labels=[label])
    for key, number in value.items():
        family.add_metric([str(key)], number)
    return family


def _counter(name: str, meaning: str, values: Mapping[Any, int], label: str) -> Metric:
    family = CounterMetricFamily(f"fedflow_{name}", meaning, labels=[label])
    for key, number in values.items():
        family.add_metric([str(key)], number)
    return family


def _histogram(name: str, meaning: str, spread: Spread) -> Metric:
    bounds = [*map(floatToGoString, spread.bounds), "+Inf"]
    buckets = list(zip(bounds, itertools.accumulate(spread.counts), strict=True))
    return HistogramMetricFamily(f"fedflow_{name}", meaning, buckets, spread.seconds)
