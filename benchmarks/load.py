"""Many clients submit jobs to one site at once, on SQLite and on MySQL. Every job must get its own id, and succeed."""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from tests.databases import database_server
from tests.sites import probe_job, standalone, wait_for


def submit_at_once(site, clients, count):
    """The ids, the errors, and the seconds that each request took. Nothing is retried."""
    conf, dsl = probe_job()
    ids, errors, seconds, start = [], [], [], threading.Barrier(clients)

    def client(number):
        with requests.Session() as http:
            http.trust_env = False
            start.wait()
            for _ in range(number, count, clients):
                began = time.perf_counter()
                try:
                    reply = http.post(f"{site.url}/api/v1/jobs", json={"conf": conf, "dsl": dsl}, timeout=120)
                except requests.RequestException as error:
                    errors.append(str(error))
                    continue
                seconds.append(time.perf_counter() - began)
                if reply.status_code == 201:
                    ids.append(reply.json()["job_id"])
                else:
                    errors.append(reply.text)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return ids, errors, seconds


def measure(name, folder, clients, count, **settings):
    with standalone(folder / name, **settings) as site:

        def total(state):
            return site.get("/jobs", state=state, limit=1)["total"]

        began = time.perf_counter()
        ids, errors, seconds = submit_at_once(site, clients, count)
        submitted = time.perf_counter() - began
        wait_for(lambda: not total("waiting,running"), "the jobs to end", timeout=60 + 2 * count, pause=0.5)
        finished, succeeded = time.perf_counter() - began, total("success")
        errors += [line for line in site.log.read_text().splitlines() if " ERROR " in line or " WARNING " in line]
    print(
        f"{name}: {len(set(ids))} distinct ids in {submitted:.1f} s (a request: median "
        f"{statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s); {len(errors)} errors; "
        f"{succeeded} succeeded after {finished:.0f} s",
        *errors[:5],
        sep="\n  ",
        flush=True,
    )
    return len(set(ids)) == succeeded == count and not errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        passed = measure("SQLite", folder, options.clients, options.jobs)
        with database_server(folder / "database") as server:
            passed &= measure("MySQL", folder, options.clients, options.jobs, database_url=server.new_url())
    sys.exit(not passed)


if __name__ == "__main__":
    main()
