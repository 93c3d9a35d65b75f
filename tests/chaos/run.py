"""Run each recipe without faults, then the jobs under faults; heal, and check."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from tests.chaos import checks, workload
from tests.chaos.clients import Clients
from tests.chaos.cluster import PARTIES, three_sites
from tests.chaos.faults import Faults

_CLIENTS = 6
_PATIENCE = 90  # seconds without a new job or a hit, after which the run is stuck
_SETTLING = 30  # seconds for whatever is left to be cleared


@dataclass(frozen=True)
class Report:
    problems: list[str]
    jobs: Counter  # by module
    faults: Counter  # by kind
    figures: dict[str, int]


def run(folder, jobs, faults, seed, longest_outage=14):
    """Outages can by default outlast the 10 s of silence after which a site gives a link up."""
    recipes = workload.draw(jobs, PARTIES, seed)
    with three_sites(folder) as cluster:
        for party, server in cluster.servers.items():
            server.upload("chaos.rows", workload.table(party))
        calm = _without_faults(cluster, recipes)
        expected = {recipe: checks.result(cluster, job_id, recipe) for job_id, recipe in calm.items()}

        clients = Clients(cluster, recipes)
        hits, problems = _under_faults(cluster, clients, jobs, faults, seed, longest_outage)
        accepted = clients.accepted
        if len(accepted) < jobs or hits.total() < faults:
            problems.append(f"only {len(accepted)} jobs were accepted, and {hits.total()} faults hit")

        give_up = time.monotonic() + _SETTLING
        while (left := list(checks.unsettled(cluster, accepted))) and time.monotonic() < give_up:
            time.sleep(0.2)
        problems += left
        figures = {}
        if all(map(cluster.is_healthy, cluster.servers.values())):
            tasks = checks.tasks_of(cluster, accepted)
            problems += checks.outcomes(cluster, calm | accepted)
            problems += checks.differences(cluster, accepted, expected)
            problems += checks.double_runs(cluster, tasks)
            figures = _figures(cluster, clients, tasks)
        return Report(problems, Counter(recipe.module for recipe in accepted.values()), hits, figures)


def _without_faults(cluster, recipes):
    calm = {cluster.servers[r.guest].submit(*workload.documents(r)): r for r in dict.fromkeys(recipes)}
    for job_id, recipe in calm.items():
        for party in recipe.parties:
            job = cluster.servers[party].wait(job_id, timeout=240, pause=0.1)
            assert job["state"] == "success", job["cause"]
    cluster.note(f"{len(calm)} jobs have run without faults")
    return calm


def _under_faults(cluster, clients, jobs, count, seed, longest_outage):
    """Faults keep step with the jobs, not with the clock, so they are spread alike on a slow machine."""
    with ThreadPoolExecutor(_CLIENTS + 8) as pool:
        repairs = []
        faults = Faults(cluster, seed, longest_outage, lambda repair: repairs.append(pool.submit(repair)))
        working = [pool.submit(clients.work) for _ in range(_CLIENTS)]
        seen, moved = None, time.monotonic()
        try:
            while wait(working, timeout=0.2).not_done and time.monotonic() - moved < _PATIENCE:
                if faults.hits.total() < min(count, count * (clients.taken + _CLIENTS) / jobs):
                    faults.strike()
                if faults.hits.total() == count:
                    faults.healing.set()
                    clients.enough.set()
                if seen != (seen := (min(clients.taken, jobs), faults.hits.total())):
                    moved = time.monotonic()
        finally:
            faults.healing.set()
            clients.dismissed.set()
    cluster.note("all faults have healed")
    return faults.hits, [repr(error) for future in working + repairs if (error := future.exception())]


def _figures(cluster, clients, tasks):
    restarts = {task["task_id"]: task["attempts"][-1]["attempt"] for task in tasks}
    logs = (log.read_text() for server in cluster.servers.values() for log in server.home.root.glob("logs/**/*.log"))
    return {
        "jobs with two hosts": sum(len(recipe.hosts) == 2 for recipe in clients.accepted.values()),
        "jobs with a submit that failed and was repeated": len(clients.unanswered),
        "restarts of components": sum(restarts.values()),
        "most restarts of one component": max(restarts.values(), default=0),
        "attempts that resumed from a checkpoint": sum("resuming from the checkpoint" in log for log in logs),
    }
