"""Time submit, list and a tick at a site with a long history and queue, and at one with 100 jobs of each kind.

Both are standalone sites with one slot, which a sleeping job holds. Beside the jobs that wait for that slot, each has
as many that are held, and as many that follow the sleeping job. The two sites are asked in turn.
Last, the small site is given jobs that wait for a table, which add to every tick.
"""

import argparse
import statistics
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.history import copy_jobs
from fedflow import doorbell
from fedflow.scheduler.tick import WINDOW
from fedflow.spec.health import Health
from tests.control.driving import intersecting
from tests.sites import Server, probe_job, running, wait_for

SMALL, TARGET = 100, 1.5
AWAITING = (200, 2000)  # the first is as many as one peer may have waiting by default
PAGE = 20  # as `fedflow list` asks for
# The target is for the plain list. The rest show what a filter adds; a search reads every job's words.
FILTERS = [
    {"state": "waiting"},
    {"state": "success"},
    {"state": "failed"},
    {"job_type": "train"},
    {"initiator": 9999},
    {"sort": "duration"},
    {"search": "probe"},
]


def fill(site, past, queued):
    def submit(**options):
        conf, dsl = probe_job()
        return site.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, **options})["job_id"]

    ended = [site.wait(site.submit(*probe_job(fail_attempts=fails)))["job_id"] for fails in (0, 0, 0, 1)]
    site.wait_until_working(sleeper := site.submit(*probe_job(seconds=3600)))
    held, following = submit(held=True), submit(after=sleeper)
    *_, parked = [submit() for _ in range(WINDOW + 1)]
    site.stop()
    copy_jobs(site.home, ended, past - len(ended), year=2022)
    copy_jobs(site.home, [held], queued - 1, year=2023)
    copy_jobs(site.home, [following], queued - 1, year=2024)
    copy_jobs(site.home, [parked], queued - WINDOW - 1, year=2025)
    site.start()
    assert site.get("/jobs", state="waiting", limit=0)["total"] == 3 * queued
    wait_for(lambda: "0 of 1 slots free" in (site.job(parked)["reason"] or ""), "the queue to wait for the slot")


def ticks(site):
    with doorbell.connect(site.home.socket) as connection:
        spread = Health.model_validate(doorbell.call(connection, {"op": "health"})[0]["health"]).activity.ticks
    return sum(spread.counts), spread.seconds


def tick(site):
    """As the site's scheduler timed it."""
    count, seconds = ticks(site)
    doorbell.ring(site.home.socket)
    time.sleep(0.02)  # asking at once would take turns with the tick
    later = wait_for(lambda: (seen := ticks(site))[0] > count and seen, "a tick")
    return (later[1] - seconds) / (later[0] - count)


def timing(request):
    def timed(site):
        time.sleep(0.01)  # for the tick that the last request may have caused
        started = time.perf_counter()
        request(site)
        return time.perf_counter() - started

    return timed


def listing(**query):
    return timing(lambda site: site.get("/jobs", limit=PAGE, **query))


def compare(name, measure, sites, runs, target=None):
    pairs = [[measure(site) * 1000 for site in sites] for _ in range(runs + 1)][1:]  # the first fills caches
    small, large = map(statistics.median, zip(*pairs, strict=True))
    met = target is None or large <= target * small
    line = f"{name}: {large:.2f} ms against {small:.2f} ms, {large / small:.2f} times"
    print(line + (f"; target {target} {'met' if met else 'MISSED'}" if target else ""), flush=True)
    return met


def await_tables(site, runs):
    job = intersecting("absent", wait_for_tables=True)
    for before, count in pairwise((0, *AWAITING)):
        *_, last = [site.submit(*job) for _ in range(count - before)]
        wait_for(lambda last=last: "test.absent" in (site.job(last)["reason"] or ""), "the jobs to wait for the table")
        median = statistics.median(tick(site) for _ in range(runs))
        print(f"a tick with {count} jobs that wait for a table: {median * 1000:.0f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--past", type=int, default=100_000)
    parser.add_argument("--queued", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=31)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        running(*(Server(Path(folder, name), slots=1) for name in ("small", "large"))) as sites,
    ):
        fill(sites[0], SMALL, SMALL)
        fill(sites[1], options.past, options.queued)
        print(f"{options.past} past and {options.queued} queued jobs against {SMALL}; medians of {options.runs}")
        met = compare("a tick", tick, sites, options.runs, TARGET)
        met &= compare("list", listing(), sites, options.runs, TARGET)
        for query in FILTERS:
            compare("list with {}={}".format(*next(iter(query.items()))), listing(**query), sites, options.runs)
        met &= compare("submit", timing(lambda site: site.submit(*probe_job())), sites, options.runs, TARGET)
        await_tables(sites[0], options.runs)
    sys.exit(not met)


if __name__ == "__main__":
    main()
