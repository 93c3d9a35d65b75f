import json
import subprocess
import sys

import pytest

from fedflow import doorbell
from tests.sites import misbehaving_job, paired, probe_job, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("ledger"), extra_modules=True, max_message_mb=2) as servers:
        yield servers


def fedflow(*words):
    return subprocess.run([sys.executable, "-m", "fedflow", *map(str, words)], capture_output=True, text=True)


def letters(site, job_id, run=0):
    """The entries of task messages, by kind and sender, without what differs between the two ends."""
    ledgers = [item for item in site.get("/ledger", job_id=job_id)["items"] if item["run"] == run]
    found = {}
    for entry in (entry for item in ledgers for entry in item["entries"] if entry["component"]):
        assert entry.pop("direction") == ("out" if entry["sender"]["party_id"] == site.party else "in")
        found[entry["kind"], entry["sender"]["role"]] = entry | {"first_at": None, "last_at": None}
    return found


def start_chat(guest, host, file):
    job_id = guest.submit(*misbehaving_job(*[{"act": "chat", "file": str(file)}] * 2))
    wait_for(lambda: "round 2" in host.task_log(job_id, "bad"), "the chat to start")
    return job_id


def test_both_ends_agree_on_each_run_and_the_ledger_outlives_its_job(sites, tmp_path):
    guest, host = sites
    job_id = guest.submit(*probe_job(rounds=3, bytes=600_000))
    assert guest.wait(job_id)["state"] == "success"
    guest.call("POST", f"/jobs/{job_id}/rerun", json={"component": "probe_0"})
    assert guest.wait(job_id)["state"] == host.wait(job_id)["state"] == "success"

    first, second = letters(guest, job_id), letters(guest, job_id, run=1)
    assert (first, second) == (letters(host, job_id), letters(host, job_id, run=1))
    ping, again = first["ping", "guest"], second["ping", "guest"]
    sent = guest.attempts(job_id, "probe_0")[0]["sent_bytes"]
    assert (ping["messages"], ping["bytes"], ping["reveals"]) == (3, sent, "random bytes")
    assert again["messages"] == 3
    assert again["digest"] != ping["digest"]
    own = {(e["direction"], e["kind"]) for e in host.get("/ledger")["items"][0]["entries"] if not e["component"]}
    assert own == {("in", "snapshot"), ("out", "report")}

    wait_for(lambda: all(item["closed"] for item in guest.get("/ledger")["items"]), "the ledgers to close", pause=0.2)
    for site in sites:
        for action in ("job.submit", "job.rerun"):
            assert site.get("/audit", action=action)["items"][0]["details"]["job_id"] == job_id
    assert ping["digest"] in json.dumps(guest.get("/audit", action="ledger.close"))
    guest.call("POST", "/jobs/remove", json={"jobs": [job_id]})
    assert not guest.job(job_id)
    assert letters(guest, job_id) == first
    shown = fedflow("ledger", job_id, "--party", host.party, "--home", guest.home.root)
    assert ping["digest"][:16] in shown.stdout, shown.stderr

    export, card = tmp_path / "audit.jsonl", tmp_path / "card.json"
    assert fedflow("audit", "export", "-o", export, "--home", guest.home.root).returncode == 0
    card.write_text(json.dumps(guest.card))
    live = fedflow("audit", "verify", "--checkpoint", export, "--card", card, "--home", guest.home.root)
    assert "intact" in live.stdout, live.stderr
    assert "job.rerun" in fedflow("audit", "list", "--home", guest.home.root).stdout
    export.write_text(export.read_text().replace("Probe", "Other", 1))
    offline = fedflow("audit", "verify", export, "--card", card, "--home", tmp_path / "nowhere")
    number = guest.get("/audit", action="job.submit")["items"][-1]["number"]
    assert (offline.returncode, offline.stdout) == (1, f"Entry {number} was edited.\n")


def test_a_task_cannot_send_a_message_that_is_too_large(sites):
    guest, _ = sites
    job_id = guest.submit(*probe_job(rounds=1, bytes=3 * 2**20))
    cause = guest.wait(job_id)["cause"]
    assert (cause["code"], cause["party_id"]) == ("policy", guest.party)
    assert "max_message_mb of 2" in cause["message"]
    assert not letters(guest, job_id)


def test_nothing_leaves_unrecorded_or_undeclared_and_a_killed_server_miscounts_nothing(sites, tmp_path):
    guest, host = sites
    job_id = start_chat(guest, host, tmp_path / "stop")
    assert not guest.get("/ledger", job_id=job_id)["items"][0]["closed"]

    with doorbell.connect(guest.home.socket, timeout=30) as connection:
        address = [job_id, "bad", 0, ["guest", guest.party], ["host", host.party], "secret", 0]
        reply, _ = doorbell.call(connection, {"op": "send", "letter": address}, [b"rows"])
    assert (reply["code"], "does not declare" in reply["detail"]) == ("policy", True)

    away = guest.home.journals.rename(tmp_path / "away")
    wait_for(lambda: "cannot be written" in guest.log.read_text(), "the ledger to fail")
    guest.kill()
    away.rename(guest.home.journals)
    heard = letters(host, job_id)["word", "guest"]["messages"]
    assert (
        sum('["out","word"' in line for line in (guest.home.journals / f"{job_id}.0.open").read_text().split()) >= heard
    )

    guest.start()
    (tmp_path / "stop").touch()
    assert guest.wait(job_id)["state"] == "success"
    assert letters(guest, job_id) == letters(host, job_id)
    rounds = guest.task_log(job_id, "bad").count(" round ")
    assert [entry["messages"] for entry in letters(guest, job_id).values()] == [rounds, rounds]


def test_stricter_settings_stop_a_running_jobs_kind_and_a_peers_large_message(sites, tmp_path):
    guest, host = sites
    chat = start_chat(guest, host, tmp_path / "never")
    host.kill()
    host.variables |= {"FEDFLOW_FORBIDDEN_MESSAGES": "Misbehave.word", "FEDFLOW_MAX_MESSAGE_MB": "1"}
    host.start()
    large = guest.submit(*probe_job(rounds=1, bytes=3 * 2**19))
    for job_id, setting in [(chat, "forbidden_messages"), (large, "max_message_mb of 1")]:
        cause = guest.wait(job_id)["cause"]
        assert (cause["code"], cause["party_id"]) == ("policy", host.party)
        assert setting in host.wait(job_id)["cause"]["message"]
    wait_for(lambda: not [*guest.home.mail.iterdir(), *host.home.mail.iterdir()], "the letters to be dropped")
