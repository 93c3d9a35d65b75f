"""Build and drive the jobs of the tests of failure, flow and reuse."""

import json
from pathlib import Path

from tests.sites import wait_for

EXAMPLES = Path(__file__).resolve().parents[2] / "conf" / "examples"
GUEST, HOST = 9999, 10000


def example(name, **job_parameters):
    conf, dsl = (json.loads((EXAMPLES / f"{name}_{kind}.json").read_text()) for kind in ("conf", "dsl"))
    conf["job_parameters"] = {"common": job_parameters}
    return conf, dsl


def upload_examples(guest, host):
    for site, name in ((guest, "lender"), (host, "shop"), (host, "other_lender")):
        site.upload(f"example.{name}", (EXAMPLES / f"example.{name}.csv").read_text())


def own(conf, role):
    """The component parameters of the role's first member."""
    return conf["component_parameters"].setdefault("role", {}).setdefault(role, {}).setdefault("0", {})


def intersecting(table, **job_parameters):
    """Each party reads `table`: a name in the namespace `test`, or Reader's own parameter."""
    conf, dsl = example("intersection", **job_parameters)
    for role in ("guest", "host"):
        own(conf, role)["reader"] = {"table": {"namespace": "test", "name": table} if isinstance(table, str) else table}
    return conf, dsl


def put_ids(site, table, ids, grant=True):
    """`ids` has one letter for each row."""
    text = "".join(["id,party\n", *(f"{id_},{site.party}\n" for id_ in ids)])
    site.upload(f"test.{table}", text, grant, drop="true")


def ids_of(site, job_id, component="intersection"):
    return "".join(sorted(row[0] for row in site.get(f"/jobs/{job_id}/tasks/{component}/outputs/data")["rows"]))


def model_of(site, job_id, component="lr"):
    return site.get(f"/jobs/{job_id}/tasks/{component}/outputs/model")["model"]


def submit(site, job, **options):
    conf, dsl = job
    return site.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, **options})["job_id"]


def finish(sites, job_id, state="success"):
    """The job at the first site, once its latest run has ended so at all of them."""
    ended = sites[0].wait(job_id)
    assert ended["state"] == state, ended["cause"]
    for site in sites[1:]:
        wait_for(lambda site=site: site.job(job_id).get("reruns") == ended["reruns"], "the peer to hear of the run")
        assert site.wait(job_id)["state"] == state
    return ended


def run(sites, job, state="success", **options):
    return finish(sites, submit(sites[0], job, **options), state)


def rerun(sites, job_id, state="success", **body):
    sites[0].call("POST", f"/jobs/{job_id}/rerun", json=body)
    return finish(sites, job_id, state)


def by_component(job, field):
    return {component["name"]: component[field] for component in job["components"]}


def wait_for_reason(site, job_id, words):
    wait_for(lambda: words in (site.job(job_id).get("reason") or ""), f"the reason {words!r}")


def refusal(site, path, **body):
    """The status, and the message with every fault, of a POST that must be refused."""
    reply = site.http.post(f"{site.url}/api/v1{path}", json=body, timeout=60)
    assert 400 <= reply.status_code < 500, reply.text
    error = reply.json()["error"]
    return reply.status_code, "\n".join([error["message"], *(f"{f['path']}: {f['message']}" for f in error["faults"])])


def restart(*sites):
    for site in sites:
        site.kill()
        site.http.close()
        site.launch()
    for site in sites:
        site.wait_until_healthy()
