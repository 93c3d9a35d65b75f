"""What must hold once every fault has healed. Each check yields a sentence for whatever is wrong."""

from tests.chaos import processes
from tests.sites import ENDED

_STANDING = ["API master", "API worker", "fork server", "site process", "supervisor"]


def listed(server):
    jobs = []
    while page := server.get("/jobs", offset=len(jobs), limit=1000)["items"]:
        jobs += page
    return {job["job_id"]: job for job in jobs}


def unsettled(cluster, accepted):
    """Whatever may still put itself right."""
    for party, server in cluster.servers.items():
        if not cluster.is_healthy(server):
            yield f"party {party} is not healthy"
            continue
        jobs = listed(server)
        for job_id, recipe in accepted.items():
            if party in recipe.parties and job_id not in jobs:
                yield f"party {party} does not have job {job_id}"
        for job_id, job in jobs.items():
            if job["state"] not in ENDED or job["provisional"] or job["reason"]:
                yield f"job {job_id} is stuck at party {party}: {job['state']}, {job['reason']}"
        if (site := server.get("/site"))["free_slots"] != site["slots"]:
            yield f"party {party} has only {site['free_slots']} of {site['slots']} slots free"
        parts = sorted(part for part, found in processes.by_part(server).items() for _ in found)
        if parts != _STANDING:
            yield f"party {party} has the processes {parts}"
        yield from (f"mail is left: {path}" for path in server.home.mail.iterdir())
        yield from (f"a partial file is left: {path}" for path in server.home.root.rglob("*.partial"))


def outcomes(cluster, accepted):
    for party, server in cluster.servers.items():
        for job_id, job in listed(server).items():
            if job_id not in accepted:
                yield f"party {party} has job {job_id}, which no client was given"
            elif job["state"] != "success":
                yield f"job {job_id} is {job['state']} at party {party}: {job['cause']}"


def result(cluster, job_id, recipe):
    """Every member's tables, models, metrics and summaries, as its own site's API gives them."""
    found = {}
    for party in recipe.parties:
        server = cluster.servers[party]
        for task in server.get(f"/jobs/{job_id}/results")["tasks"]:
            if not task["local"]:
                continue
            name, path = f"{task['component']} of party {party}", f"/jobs/{job_id}/tasks/{task['component']}"
            task["summary"].pop("median_round_ms", None)  # Probe's timing, which its metrics repeat
            found[f"the summary of {name}"] = task["summary"]
            if task["module"] != "Probe":
                found[f"the metrics of {name}"] = task["results"]
                for output in (output["name"] for output in server.get(path)["outputs"]):
                    found[f"the {output} of {name}"] = server.get(f"{path}/outputs/{output}", limit=1000)
    return found


def differences(cluster, accepted, expected):
    """There is no tolerance: masks cancel in whole numbers, and a checkpoint holds every bit of the state."""
    for job_id, recipe in accepted.items():
        if all(cluster.servers[party].job(job_id).get("state") == "success" for party in recipe.parties):
            found, wanted = result(cluster, job_id, recipe), expected[recipe]
            for name in sorted(found.keys() | wanted.keys()):
                if found.get(name) != wanted.get(name):
                    yield f"job {job_id}: {name} differs from that of the run without faults"


def tasks_of(cluster, accepted):
    """Every member's tasks, as the coordinators know them."""
    return [task for job_id, recipe in accepted.items() for task in cluster.servers[recipe.guest].tasks(job_id)]


def double_runs(cluster, tasks):
    for task in tasks:
        name = f"{task['task_id'].partition('_')[0]}.{task['component']}.{task['role']}.{task['party_id']}"
        runs = path.read_text().split() if (path := cluster.witness / name).exists() else []
        if "overlap" in runs or len(set(runs)) != len(runs):
            yield f"task {name} ran twice at once, or repeated an attempt: {runs}"
        elif task["state"] == "success" and runs[-1:] != [str(task["attempts"][-1]["attempt"])]:
            yield f"task {name} succeeded, but not in the last of its runs: {runs}"
