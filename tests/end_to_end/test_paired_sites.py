"""Jobs on two real sites with one slot each."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from fedflow import doorbell
from fedflow.components import catalog
from fedflow.federation import identity
from fedflow.spec import frames
from fedflow.spec.planning import plan_job
from tests.sites import Server, is_gone, misbehaving_job, paired, probe_job, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("pair"), slots=1, stop_grace_seconds=0.3, extra_modules=True) as servers:
        yield servers


@pytest.fixture(autouse=True)
def nothing_is_left(sites):
    yield
    for site in sites:
        wait_for(lambda site=site: site.get("/site")["free_slots"] == 1, "the slot to be free")
        wait_for(lambda site=site: not site.attempt_processes(), "the processes to end")
        wait_for(lambda site=site: not list(site.home.mail.iterdir()), "the mail to be swept")


def test_a_chain_runs_on_both_sites_and_each_writes_only_its_own_folders(sites):
    guest, host = sites
    conf, dsl = probe_job(length=2, rounds=3, bytes=700_000, per_host={"seconds": 0.0123})
    conf["component_parameters"]["role"]["guest"] = {"0": {"probe_0": {"seconds": 0.0456}}}
    job_id = guest.submit(conf, dsl)

    assert [site.wait(job_id)["state"] for site in sites] == ["success", "success"]
    assert guest.get(f"/jobs/{job_id}/tasks/probe_1")["summary"]["rounds"] == 3
    for site, member in ((guest, "guest/9999"), (host, "host/10000")):
        folder = site.home.job(job_id)
        documents = {"job_dsl.json", "job_runtime_conf.json", "train_runtime_conf.json", "pipeline_dsl.json"}
        assert {path.name for path in folder.iterdir()} == {*documents, member.split("/")[0]}
        assert json.loads((folder / "job_dsl.json").read_text()) == dsl
        attempt = folder / member / "probe_1" / f"{job_id}_probe_1" / "0"
        assert (attempt / "job_runtime_on_party_conf.json").exists()
    stored_at_host = b"".join(path.read_bytes() for path in host.home.root.rglob("*") if path.is_file())
    assert b"0.0123" in stored_at_host
    assert b"0.0456" not in stored_at_host


def test_independent_components_run_side_by_side_unless_parallelism_is_one(sites):
    def overlap(job):
        conf, dsl = probe_job(length=2, seconds=0.3, job=job)
        del dsl["components"]["probe_1"]["input"]
        job_id = sites[0].submit(conf, dsl)
        assert sites[0].wait(job_id)["state"] == "success"
        first, second = (task["attempts"][0] for task in sites[0].tasks(job_id) if task["local"])
        return second["started_at"] < first["ended_at"]

    assert overlap({})
    assert not overlap({"task_parallelism": 1})


def test_sites_that_submit_to_each_other_at_once_do_not_deadlock(sites):
    def submit(index):
        one, other = sites if index % 2 else reversed(sites)
        return one.submit(*probe_job(one.party, [other.party], rounds=1))

    with ThreadPoolExecutor(2) as pool:
        job_ids = list(pool.map(submit, range(12)))
    assert {site.wait(job_id)["state"] for job_id in job_ids for site in sites} == {"success"}


def test_a_job_waiting_for_a_busy_peer_says_so_and_holds_nothing(sites):
    guest, host = sites
    blocker = host.submit(*probe_job(host.party, [], seconds=600))
    host.wait_until_working(blocker)
    first, second = guest.submit(*probe_job()), guest.submit(*probe_job())

    wait_for(lambda: guest.job(second)["reason"] == "party 10000 has 0 of 1 slots free; 1 job ahead", "the reason")
    assert guest.wait(guest.submit(*probe_job(hosts=[])))["state"] == "success"
    assert guest.job(first)["state"] == "waiting"
    host.call("POST", f"/jobs/{blocker}/stop")
    assert guest.wait(second)["state"] == "success"


def test_a_job_that_asks_for_too_many_cores_is_scaled_down_with_a_note(sites):
    conf, dsl = probe_job(job={"task_cores": 64})
    reply = sites[0].call("POST", "/jobs", json={"conf": conf, "dsl": dsl})
    assert any("scaled down" in note["message"] for note in reply["notes"])
    assert sites[0].wait(reply["job_id"])["state"] == "success"


def test_a_failure_ends_the_job_everywhere_and_its_details_stay_home(sites):
    guest, host = sites
    job_id = guest.submit(*misbehaving_job({"act": "wait"}, {"act": "raise"}))
    seen_by_guest, seen_by_host = (site.wait(job_id) for site in sites)

    assert seen_by_guest["state"] == seen_by_host["state"] == "failed"
    assert (seen_by_guest["cause"]["party_id"], seen_by_guest["cause"]["component"]) == (10000, "bad")
    assert "4711" in seen_by_host["cause"]["message"]
    assert "Traceback" in host.get(f"/jobs/{job_id}/tasks/bad/log")["text"]
    assert not any(b"patient 4711" in path.read_bytes() for path in guest.home.root.rglob("*") if path.is_file())


@pytest.mark.parametrize(("act", "words"), [("segfault", "signal 11"), ("undeclared", "does not declare")])
def test_a_faulty_module_fails_with_its_cause(sites, act, words):
    job = sites[0].wait(sites[0].submit(*misbehaving_job({"act": act}, {"act": "sleep"})))
    assert job["state"] == "failed"
    assert words in job["cause"]["message"]


@pytest.mark.parametrize("stopper", [0, 1])
def test_a_stop_on_either_site_kills_stubborn_tasks_and_their_children(sites, tmp_path, stopper):
    files = [tmp_path / "guest", tmp_path / "host"]
    conf, dsl = misbehaving_job(*({"act": "spawn", "file": str(file)} for file in files))
    dsl["components"]["done"] = {"module": "Probe"}
    job_id = sites[0].submit(conf, dsl)
    wait_for(lambda: all(file.exists() and file.read_text().endswith("\n") for file in files), "the children")
    wait_for(lambda: {t["state"] for t in sites[0].tasks(job_id) if t["component"] == "done"} == {"success"})

    assert sites[stopper].call("POST", f"/jobs/{job_id}/stop")["stopped"]
    for site, file in zip(sites, files, strict=True):
        job = site.wait(job_id)
        assert (job["state"], job["cause"]["party_id"]) == ("canceled", sites[stopper].party)
        assert all(is_gone(int(pid)) for pid in file.read_text().split())
        assert {t["component"]: t["state"] for t in site.tasks(job_id) if t["local"]} == {
            "bad": "canceled",
            "done": "success",
        }
    for task in sites[0].tasks(job_id):
        (attempt,) = task["attempts"]
        assert (attempt["computing_seconds"] is not None) == (task["component"] == "done")
        assert (attempt["cpu_seconds"] is not None) == task["local"]


def test_stopping_a_job_that_succeeded_changes_nothing(sites):
    job_id = sites[0].submit(*probe_job())
    sites[0].wait(job_id)
    reply = sites[0].call("POST", f"/jobs/{job_id}/stop")
    assert (reply["stopped"], reply["job"]["state"]) == (False, "success")


def test_timeout_ends_running_and_queued_jobs(sites):
    running = sites[0].submit(*probe_job(seconds=600, job={"timeout": 1.5}))
    queued = [sites[0].submit(*probe_job(job={"timeout": 0.1})) for _ in range(10)]
    assert [site.wait(running)["state"] for site in sites] == ["timeout", "timeout"]
    assert {sites[0].wait(job_id)["state"] for job_id in queued[:2]} == {"timeout"}
    assert all(sites[0].wait(job_id)["state"] in ("timeout", "success") for job_id in queued)


def test_a_missing_table_at_the_host_fails_the_job_and_names_both(sites):
    guest = sites[0]
    guest.upload("shop.rows", "id,x\na,1\n")
    sites[1].grant("shop.rows", guest.party, columns=["x"])
    conf, _ = probe_job()
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "shop", "name": "rows"}}}}
    job = guest.wait(guest.submit(conf, {"components": {"reader": {"module": "Reader", "output": {"data": ["d"]}}}}))
    assert (job["state"], job["cause"]["party_id"]) == ("failed", 10000)
    assert "shop.rows" in job["cause"]["message"]


def test_a_queued_job_keeps_the_rows_that_it_was_submitted_with(sites):
    guest = sites[0]
    guest.upload("shop.swapped", "id,x\nold,1\n")
    blocker = guest.submit(*probe_job(hosts=[], seconds=600))
    conf, _ = probe_job(hosts=[])
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "shop", "name": "swapped"}}}}
    job_id = guest.submit(conf, {"components": {"reader": {"module": "Reader", "output": {"data": ["d"]}}}})
    guest.upload("shop.swapped", "id,x\nnew,2\n", drop="true")
    guest.call("POST", f"/jobs/{blocker}/stop")
    assert guest.wait(job_id)["state"] == "success"
    assert guest.get(f"/jobs/{job_id}/tasks/reader/outputs/d")["rows"] == [["old", 1]]


@contextmanager
def _dial(site, context):
    context.verify_mode = ssl.CERT_NONE
    port = int(site.card["address"].rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), 30) as plain, context.wrap_socket(plain) as link:
        yield link


def _first_frame_from(site, context):
    try:
        with _dial(site, context) as link:
            return link.recv(4096)[frames.PREFIX.size :]
    except (ssl.SSLError, ConnectionError):
        return b""


def test_the_peer_port_answers_pinned_keys_only_and_pairing_needs_no_restart(sites, tmp_path):
    guest, stranger = sites[0], Server(tmp_path / "stranger", 7)
    keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    keyless.check_hostname = False
    assert not _first_frame_from(guest, keyless)
    assert not _first_frame_from(guest, identity.tls_context(stranger.home, server=False))

    guest.call("POST", "/parties", json={"card": stranger.card})
    wait_for(lambda: b"hello" in _first_frame_from(guest, identity.tls_context(stranger.home, server=False)))
    stranger.close()


def test_a_peer_that_is_down_is_named_and_a_stop_works_without_it(sites, tmp_path):
    guest, absent = sites[0], Server(tmp_path / "absent", 8)
    guest.trust(absent.card)
    job_id = guest.submit(*probe_job(hosts=[8]))
    wait_for(lambda: "party 8 cannot be reached" in (guest.job(job_id)["reason"] or ""), "the reason")
    assert guest.wait(guest.submit(*probe_job()))["state"] == "success"
    assert guest.call("POST", f"/jobs/{job_id}/stop")["job"]["state"] == "canceled"
    absent.close()


@pytest.mark.parametrize("fault", ["surrogate", "deep", "not its own", "no documents"])
def test_a_job_that_cannot_be_taken_is_refused_and_harms_no_other(sites, tmp_path, fault):
    host, odd = sites[1], Server(tmp_path / "odd", 100 + sum(map(ord, fault)))
    host.trust(odd.card)
    conf, dsl = probe_job(9999 if fault == "not its own" else odd.party)
    plan = plan_job(conf, dsl, modules=catalog.installed(), local_party=None, peers=(), seed=0).plan.model_dump()
    value = {"surrogate": "\ud800", "deep": json.loads("[" * 220 + "]" * 220)}.get(fault, 0)
    plan["components"][0]["parts"][1]["parameters"] = {"seconds": value}
    documents = None if fault == "no documents" else {"plan": plan, "dsl": dsl, "conf": conf, "pipeline_dsl": {}}
    snapshot = {"op": "snapshot", "job_id": "1" * 25, "asked": False, "started": False, "steps": {}}

    wait_for(lambda: _first_frame_from(host, identity.tls_context(odd.home, server=False)), "the pin")
    with _dial(host, identity.tls_context(odd.home, server=False)) as link:
        doorbell.call(link, {"op": "hello", "protocol": 1, "oldest": 1})
        answer, _ = doorbell.call(link, {**snapshot, "documents": documents})
        while answer["op"] != "report":
            answer, _ = doorbell.call(link, {"op": "ping"})
    odd.close()
    assert answer["ending"]["notice"]["code"] == "refused"
    assert not host.job("1" * 25)
    assert sites[0].wait(sites[0].submit(*probe_job()))["state"] == "success"
