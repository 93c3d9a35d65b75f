"""On a real cluster of two nodes with two cores each. The last test takes a node away."""

import json
import sys
from pathlib import Path

import pytest

from fedflow.executors.ray import engine
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store.settings import check
from tests.executors.conformance import Conformance, conforming_site, free_port
from tests.executors.ray_cluster import HEAD, SECOND, loopback_only, ray_cluster
from tests.executors.slurm_cluster import slurm_cluster
from tests.sites import Server, probe_job, running, wait_for

EXAMPLES = Path(__file__).parents[2] / "conf" / "examples"


@pytest.fixture(scope="module")
def ray():
    with loopback_only(), ray_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def site(ray, tmp_path_factory):
    settings = {"plugin_folder": Path(__file__).with_name("ray_modules"), "slots": 8, "executor_poll_seconds": 0.3}
    home = tmp_path_factory.mktemp("ray") / "site"
    with running(Server(home, cold=True, worker_port=free_port(), max_task_gpus=3, **settings, **ray.settings)) as (
        server,
    ):
        yield server


class TestRay(Conformance):
    @pytest.fixture(scope="class")
    @staticmethod
    def site(ray, tmp_path_factory):
        with conforming_site(tmp_path_factory.mktemp("ray"), cold=True, **ray.settings) as server:
            yield server


def roam(site, cores=1, gpus=0, hosts=(), **parameters):
    conf, dsl = probe_job(hosts=hosts, job={"task_cores": cores}, **parameters)
    dsl["components"]["probe_0"] = {"module": "Roam", "gpus": gpus}
    return site.submit(conf, dsl)


def summary(site, job_id):
    job = site.wait(job_id, timeout=200)
    assert job["state"] == "success", job["cause"]
    return site.get(f"/jobs/{job_id}/tasks/probe_0")["summary"]


def reason_with(site, job_id, words):
    return wait_for(lambda: words in (reason := str(site.job(job_id)["reason"])) and reason, f"the reason {words!r}")


def test_one_tasks_batches_run_on_both_nodes_even_after_the_server_that_launched_it_died(site, tmp_path):
    spreading, too_large = roam(site, nodes=2, gate=str(tmp_path / "go")), roam(site, gpus=8)
    site.wait_until_working(spreading)
    reason_with(site, too_large, "no node")
    site.kill()
    site.start()
    (tmp_path / "go").touch()

    assert summary(site, spreading) == {"batches": [0, 1, 2, 3], "nodes": [HEAD, SECOND], "gpus": "", "variables": []}
    assert len(site.attempts(spreading, "probe_0")) == 1
    reason = reason_with(site, too_large, "no node")
    assert "large enough for 1 core, 3 GPUs; the most on any node is 2 cores, 2 GPUs" in reason
    site.call("POST", f"/jobs/{too_large}/stop", json={})
    assert site.wait(too_large)["state"] == "canceled"


def test_maps_finish_while_attempts_hold_every_core_and_a_task_sees_its_gpus(site, tmp_path):
    holder = roam(site, cores=2, gpus=2, gate=str(tmp_path / "go"))
    site.wait_until_working(holder)
    assert summary(site, roam(site, cores=2))["nodes"] == [HEAD]
    (tmp_path / "go").touch()
    assert sorted(summary(site, holder)["gpus"].split(",")) == ["0", "1"]


def test_the_main_job_succeeds_with_one_site_on_ray_and_the_other_on_slurm(ray, tmp_path):
    conf, dsl = (json.loads((EXAMPLES / f"hetero_lr_{part}.json").read_text()) for part in ("conf", "dsl"))
    with slurm_cluster() as slurm:
        usual = {"cold": True, "executor_poll_seconds": 0.5}
        guest = Server(tmp_path / "guest", 9999, worker_port=free_port(), **usual, **slurm.settings)
        host = Server(tmp_path / "host", 10000, worker_port=free_port(), **usual, **ray.settings)
        guest.trust(host.card)
        host.trust(guest.card)
        with running(guest, host):
            guest.wait_for_links()
            for server, table in ((guest, "example.lender"), (host, "example.shop")):
                server.upload(table, (EXAMPLES / f"{table}.csv").read_text())
            job_id = guest.submit(conf, dsl)
            for server in (guest, host):
                job = server.wait(job_id, timeout=230)
                assert job["state"] == "success", job["cause"]
            assert len(slurm.jobs(job_id)) == len(dsl["components"])
            assert len(list(host.home.job(job_id).rglob("worker.out"))) == len(dsl["components"]) - 1  # no Evaluation


def test_doctor_describes_the_cluster_and_tries_a_node(site):
    found = [finding for finding in site.get("/doctor")["findings"] if finding["subject"] == "executor"]
    assert [finding["level"] for finding in found] == ["ok", "ok"], found
    assert "2 nodes with 4 cores, 2 GPUs" in found[0]["message"]


def test_a_wrong_token_is_named(ray, tmp_path):
    (tmp_path / "token").write_text("stale")
    with pytest.raises(Unavailable, match=r"cannot be used \(.*[Aa]uthentication"):
        engine.RayEngine(check(ray.settings | {"ray_token_file": str(tmp_path / "token")})).describe()


def test_a_site_that_cannot_use_ray_says_what_it_lacks(monkeypatch):
    with pytest.raises(Invalid, match="set ray_address"):
        engine.RayEngine(check({"executor": "ray"}))
    with pytest.raises(Invalid, match="not valid"):
        check({"executor": "ray", "ray_address": "local"})  # which would start a cluster
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(Invalid, match=r"pip install 'fedflow\[ray\]'"):
        engine.RayEngine(check({"executor": "ray"}))


def test_a_lost_node_loses_its_attempt_and_fedflow_orders_the_next(ray, site, tmp_path):
    job_id = roam(site, gpus=1, gate=str(tmp_path / "never"))
    site.wait_until_working(job_id)
    ray.lose(SECOND)
    reason_with(site, job_id, "no node is large enough")
    first, _ = site.attempts(job_id, "probe_0")
    assert first["cause"]["code"] == "lost"
    assert "node" in first["cause"]["message"]
    site.call("POST", f"/jobs/{job_id}/stop", json={})
    site.wait(job_id)
    site.wait_until_idle()
