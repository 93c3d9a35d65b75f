"""Deleting a table, judged by what is left in the files of the whole home."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from fedflow.services.lifecycle import erasure
from fedflow.services.site import Site
from fedflow.store import tables
from fedflow.store.schema import AuditRow, ReusableRow
from tests.sites import paired, probe_job, wait_for

# Dies at the first call of a function of `removal_files`, as a kill would leave it.
KILLED = """
import os, sys
from fedflow.home import Home
from fedflow.services.lifecycle import erasure
from fedflow.services.site import Site
from fedflow.spec.module import TableName
from fedflow.store import removal_files
home, name, function = sys.argv[1:]
real = getattr(removal_files, function)
setattr(removal_files, function, lambda *given: (function == "discard" and real(*given), os._exit(9)))
erasure.delete(Site.open(Home.at(home)), TableName("clinic", name))
"""


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("erasure"), slots=2) as servers:
        yield servers


@pytest.fixture
def guest(sites):
    return sites[0]


@pytest.fixture
def opened(guest):
    site = Site.open(guest.home)
    yield site
    site.db.close()


def upload(server, name, marker, cell="1.5", **options):
    return server.upload(f"clinic.{name}", f"id,x\n{marker}-a,{cell}\n{marker}-b,2.5\n", **options)


def transforming(table, hosts=(), **job):
    conf, _ = probe_job(hosts=hosts, job=job)
    table = {"namespace": "clinic", "name": table} if isinstance(table, str) else table
    conf["component_parameters"] = {"common": {"reader": {"table": table}}}
    transform = {"input": {"data": {"data": ["reader.data"]}}, "output": {"data": ["data"], "model": ["model"]}}
    reader = {"module": "Reader", "output": {"data": ["data"]}}
    return {
        "conf": conf,
        "dsl": {"components": {"reader": reader, "transform": {"module": "DataTransform", **transform}}},
    }


def saving(name, **more):
    return {"save": [{"output": "transform.data", "namespace": "clinic", "name": name}], **more}


def run(server, body, state="success", **options):
    job = server.wait(server.call("POST", "/jobs", json=body | options)["job_id"])
    assert job["state"] == state, job["cause"]
    return job["job_id"]


def holding(server, marker):
    """The files that hold the marker, as bytes or as a cell of a compressed table."""
    found = []
    for path in (Path(folder, name) for folder, _, names in os.walk(server.home.root) for name in names):
        # Closing the database here would drop the locks of this process's own connection, so another reads it.
        with suppress(OSError):
            data = subprocess.check_output(["cat", path]) if ".db" in path.name else path.read_bytes()
            if marker.encode() in data or (data.startswith(b"PAR1") and marker in str(pq.read_table(path).to_pydict())):
                found.append(path)
    return found


def command(server, *words, **options):
    words = [sys.executable, "-m", "fedflow", "table", "delete", *words, "--home", str(server.home.root)]
    return subprocess.run(words, capture_output=True, text=True, **{"stdin": subprocess.DEVNULL} | options)


def test_every_version_and_all_that_was_derived_goes_and_the_rest_stays(guest, opened):
    upload(guest, "visits", "ZEBRA", cell="ZEBRA-text")
    failed = run(guest, transforming("visits"), "failed")
    assert "ZEBRA" in guest.job(failed)["cause"]["message"]
    upload(guest, "visits", "ZEBRA", drop=True)
    upload(guest, "clean", "OKAPI", grant=False)  # or no job could save under that name
    other = run(guest, transforming("clean"))
    first = run(guest, transforming("visits", on_success=saving("clean", model_tag="best")))
    deployed = guest.call("POST", f"/models/{first}/deploy", json={})["model_version"]
    reusing = run(guest, transforming("visits"), reuse=True)
    assert "Took over" in guest.task_log(reusing, "transform")
    reading = run(guest, transforming({"job_id": first, "component_name": "reader"}))
    removed = run(guest, transforming("clean", on_success=saving("cleaner")))
    last = run(guest, transforming("cleaner"))
    assert guest.call("POST", "/jobs/remove", json={"jobs": [removed]})["items"][0]["done"]
    guest.upload("clinic.kept", "id,x\nOKAPI,1\n")
    untouched = {path for path in holding(guest, "OKAPI") if ".db" not in path.name}
    held = [path.open("rb") for path in holding(guest, "ZEBRA") if ".db" not in path.name]  # so no inode is used again
    os.link(next(guest.home.root.glob(f"tables/{last}/**/transform/*/data.parquet")), tables.path(guest.home, "0" * 32))

    shown = guest.get("/tables/clinic/visits/erasure")
    done = guest.call("DELETE", "/tables/clinic/visits")

    links = [os.fstat(file.fileno()).st_nlink for file in held]
    for file in held:
        file.close()
    assert len(links) > 8 and not any(links)
    assert holding(guest, "ZEBRA") == []
    assert set(holding(guest, "OKAPI")) == untouched
    assert done == shown | {"erased": True}
    assert [version["name"] for version in done["versions"]] == ["clean", "cleaner", "visits", "visits"]
    assert [job["job_id"] for job in done["jobs"]] == [failed, first, reusing, reading, last]
    assert done["models"][0] == {
        "job_id": first,
        "components": ["transform"],
        "deployments": [deployed],
        "model_tags": ["best"],
    }
    assert list(guest.home.root.glob(f"models/{first}/**/*.json"))
    assert [table["name"] for table in guest.get("/tables")["items"]] == ["kept"]
    assert {row["job_id"] for row in opened.db.rows(ReusableRow.select())} == {other}
    (entry,) = opened.db.rows(AuditRow.select().where(AuditRow.action == "table.delete"))
    assert removed in json.loads(entry["entry"])["details"]["jobs"]
    for page in ("", "/results", "/report", "/tasks/transform", "/tasks/transform/log", "/tasks/transform/metrics"):
        guest.get(f"/jobs/{first}{page}")
    assert guest.http.get(f"{guest.url}/api/v1/jobs/{first}/tasks/transform/outputs/data").status_code == 404


def test_a_peers_running_job_is_stopped_and_its_grant_is_revoked(sites):
    guest, host = sites
    upload(guest, "shared", "IBEX")
    upload(host, "shared", "LEMUR")
    whole = host.grant("clinic", 9999)
    body = transforming("shared", hosts=[10000])
    body["dsl"]["components"]["slow"] = {"module": "Probe", "input": {"data": {"data": ["transform.data"]}}}
    body["conf"]["component_parameters"]["common"]["slow"] = {"seconds": 600}
    job_id = guest.call("POST", "/jobs", json=body)["job_id"]
    wait_for(lambda: " starts as " in host.task_log(job_id, "slow"), "the last task")

    done = host.call("DELETE", "/tables/clinic/shared")

    initiator = {"role": "guest", "party_id": 9999}
    assert done["erased"] and done["jobs"] == [{"job_id": job_id, "initiator": initiator, "stopped": True}]
    assert holding(host, "LEMUR") == [] and not host.home.logs(job_id).exists()
    assert guest.wait(job_id)["cause"]["code"] == "erased"
    assert holding(guest, "IBEX")
    (revoked,) = done["grants"]
    assert revoked["grant_id"] not in whole.values()
    assert host.get("/tables")["items"] == []
    host.wait_until_idle()


@pytest.mark.parametrize("function", ["discard", "empty_bins"])
def test_a_deletion_that_is_killed_half_way_is_finished_later(guest, opened, function):
    upload(guest, function, "TAPIR")
    run(guest, transforming(function))
    assert subprocess.run([sys.executable, "-c", KILLED, guest.home.root, function, function]).returncode == 9
    assert function not in [table["name"] for table in guest.get("/tables")["items"]]
    assert erasure.finish(opened)
    assert holding(guest, "TAPIR") == []


def test_the_command_shows_and_asks_first(guest):
    upload(guest, "asked", "QUOKKA")
    job_id = guest.call("POST", "/jobs", json=transforming("asked") | {"held": True})["job_id"]
    unasked = command(guest, "clinic.asked")
    assert unasked.returncode == 2 and "--yes" in unasked.stderr
    assert f"{job_id} of party 9999, which is stopped" in unasked.stdout
    keyboard, terminal = pty.openpty()
    for reply, code in ((b"n\n", 2), (b"y\n", 0)):
        assert holding(guest, "QUOKKA")
        os.write(keyboard, reply)
        assert command(guest, "clinic.asked", stdin=terminal).returncode == code
    os.close(keyboard)
    os.close(terminal)
    assert holding(guest, "QUOKKA") == []
    assert guest.wait(job_id)["cause"]["code"] == "erased"
