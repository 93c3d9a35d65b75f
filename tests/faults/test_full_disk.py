"""A host whose home is a small file system of its own."""

import errno
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from fedflow.store import ballast
from fedflow.store.database import Database
from tests.sites import need, paired, probe_job, wait_for

MB = 2**20


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    disk = folder / "10000"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=48m,mode=700", "tmpfs", disk]
    need(subprocess.run(command, capture_output=True).returncode == 0, "the right to mount a tmpfs")
    try:
        with paired(folder, stop_grace_seconds=0.3, extra_modules=True) as servers:
            yield servers
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@contextmanager
def full(site, room=0, with_ballast=True):
    """Afterwards the database must be whole, and the site must run a job."""
    if with_ballast:
        ballast.keep(site.home)  # as the site would within some seconds of the last test
    else:
        (site.home.run / "ballast").unlink(missing_ok=True)
    filler = site.home.root / "filler"
    try:
        with filler.open("wb", buffering=0) as file:
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                while True:
                    file.write(bytes(MB))
            file.truncate(file.tell() - room)
        yield
    finally:
        filler.unlink()
    site.wait_until_healthy()
    assert site.wait(site.submit(*probe_job(site.party, [])))["state"] == "success"
    with closing(sqlite3.connect(site.home.database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def rows(megabytes):
    return "id,x\n" + "".join(f"{index},{os.urandom(512).hex()}\n" for index in range(1024 * megabytes))


def assert_the_host_is_blamed(sites, job_id):
    for site in sites:
        job = site.wait(job_id)
        assert (job["state"], job["cause"]["code"], job["cause"]["party_id"]) == ("failed", "disk_full", 10000)


def test_a_server_starts_on_a_full_disk(sites):
    host = sites[1]
    wait_for((host.home.run / "ballast").exists, "the site to set some space aside")
    host.stop()
    Database(host.home).close()  # the last to close it removes SQLite's log, which then has to be made anew
    with full(host):
        host.start()


def test_an_upload_that_does_not_fit_is_refused_and_the_older_table_stays(sites):
    host = sites[1]
    host.upload("test.kept", "id,x\na,1\n")
    tables, files = host.get("/tables"), set(host.home.uploads.iterdir())
    for room in (MB, 5 * MB // 2):  # for less than the file, and for the file but not its table
        with full(host, room):
            reply = host.http.put(f"{host.url}/api/v1/tables/test/kept?drop=true", data=rows(2))
            assert (reply.status_code, reply.json()["error"]["code"]) == (507, "disk_full")
        assert (host.get("/tables"), set(host.home.uploads.iterdir())) == (tables, files)


def test_a_task_whose_output_does_not_fit_fails_and_leaves_none_of_it(sites):
    host = sites[1]
    host.upload("test.large", rows(4))
    conf, _ = probe_job(host.party, [])
    table = {"table": {"namespace": "test", "name": "large"}}
    conf["component_parameters"] = {"common": {"reader": table, "transform": {"data_type": "str"}}}
    output = {"output": {"data": ["data"]}}
    transform = {"module": "DataTransform", "input": {"data": {"data": ["reader.data"]}}, **output}
    with full(host, MB):
        job_id = host.submit(conf, {"components": {"reader": {"module": "Reader", **output}, "transform": transform}})
        assert_the_host_is_blamed([host], job_id)
        assert not [path for path in (host.home.root / "tables" / job_id).rglob("*") if path.is_file()]


def test_a_peer_learns_that_its_job_failed_for_a_full_disk(sites):
    with full(sites[1]):
        assert_the_host_is_blamed(sites, sites[0].submit(*probe_job(rounds=1, bytes=12 * MB)))


def test_a_submit_on_a_full_disk_is_refused_with_the_cause_or_else_its_job_ends(sites):
    host = sites[1]
    conf, dsl = probe_job(host.party, [])
    known, accepted = host.get("/jobs")["total"], []

    def refusal():
        reply = host.http.post(f"{host.url}/api/v1/jobs", json={"conf": conf, "dsl": dsl})
        if reply.ok:
            accepted.append(reply.json()["job_id"])
        return not reply.ok and reply.json()["error"]

    with full(host, with_ballast=False):
        assert "disk is full" in wait_for(refusal, "a refusal")["message"]
        assert host.get("/jobs")["total"] == known + len(accepted)
    for job_id in accepted:
        job = host.wait(job_id)
        assert job["state"] == "success" or job["cause"]["code"] == "disk_full"
