"""What a release has stored must work in every later one. Never make an archive again to pass this."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from fedflow.home import Home
from fedflow.services.operation import restore
from fedflow.store import settings
from tests.databases import quiet_port
from tests.sites import Server, running
from tests.stored.contents import weights
from tests.stored.replies import cut_to, reading

ARCHIVES = sorted(Path(__file__).parent.glob("homes-*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES or [None], ids=lambda path: path and path.name)
def stored(request, tmp_path_factory):
    """Tests change only copies of what is in this folder."""
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as file:
        file.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def known(stored):
    return json.loads((stored / "expected.json").read_text())


def copy(stored, party, folder):
    return Home.at(shutil.copytree(stored / party, folder / party))


def check_as_stored(home, party, known):
    chosen = settings.load(home)
    assert (chosen.party_id, chosen.slots, chosen.peer_modules) == (int(party), 2, ("Mean",))
    with reading(home) as ask:
        entries = known["audit"][party]
        assert cut_to(entries, ask("/audit?limit=1000")["items"][::-1][: len(entries)]) == entries
        for path, reply in known["replies"][party].items():
            assert cut_to(reply, ask(path)) == reply, path
        verdict = ask("/audit/verify", "POST", json={"card": known["replies"][party]["/site/card"]["card"]})
        assert verdict["fault"] is None and verdict["entries"] > len(entries)


@pytest.mark.parametrize("party", ["9999", "10000"])
def test_a_home_shows_all_that_it_held_and_its_audit_log_verifies(stored, known, party, tmp_path):
    check_as_stored(copy(stored, party, tmp_path), party, known)


def test_a_backup_restores_with_its_tokens(stored, known, tmp_path):
    home, tokens = Home.at(tmp_path / "restored"), known["tokens"]
    restore.restore(stored / "9999.backup", home, None)
    with reading(home) as ask:
        for path, reply in known["replies"]["9999"].items():
            # A restore ends the open jobs that another site knows of, which the lists of jobs and events then show.
            if path.startswith(("/tables", "/model", "/tokens", "/site", "/schedules", "/sweeps")) or "/tasks/" in path:
                assert cut_to(reply, ask(path)) == reply, path
        assert ask("/audit/verify", "POST")["fault"] is None
        assert ask("/session", token=tokens["valid"]).items() >= {"name": "ada", "role": "submitter"}.items()
        ask("/jobs", token=tokens["revoked"], status=401)
    assert home.secret_key("ada").read_text() == tokens["secret_key"]


def reopen(home):
    """On a port that is free today, and without the webhook, whose port may be anyone's by now."""
    port = quiet_port()
    server = Server(home.root, peer_port=port, peer_address=f"127.0.0.1:{port}", peer_modules="", webhook_urls=" ")
    server.http.headers["Authorization"] = f"Bearer {home.token.read_text().strip()}"
    with reading(home, server.settings) as ask:
        return server, ask("/site/card"), ask("/parties")["items"][0]["fingerprint"]


def test_the_queue_runs_and_kept_and_imported_models_predict_as_they_did(stored, known, tmp_path):
    (guest, guest_card, guest_pin), (host, host_card, host_pin) = (
        reopen(copy(stored, party, tmp_path)) for party in ("9999", "10000")
    )
    assert (guest_pin, host_pin) == (host_card["fingerprint"], guest_card["fingerprint"])
    for site, card in ((guest, host_card), (host, guest_card)):
        with reading(site.home) as ask:
            ask("/parties", "POST", json={"card": card["card"]}, status=201)

    queued = known["queued"]
    with running(guest, host):
        assert guest.call("PUT", "/model-archive", data=(stored / "model.zip").read_bytes())["new"]
        assert [weights(site, known["archived"]) for site in (guest, host)] == [known["weights"]] * 2
        guest.call("POST", f"/jobs/{queued['held']}/resume")
        host.call("POST", f"/approvals/{queued['asking']}/approve")
        jobs = [guest.submit(prediction["conf"], None) for prediction in known["predictions"]]
        for job_id in (queued["asking"], queued["held"], queued["after"], *jobs):
            assert guest.wait(job_id)["state"] == "success", guest.job(job_id)["cause"]
        assert guest.get(f"/jobs/{queued['asking']}/tasks/reader/outputs/data")["rows"] == queued["pinned_rows"]
        for job_id, prediction in zip(jobs, known["predictions"], strict=True):
            for component, before in prediction["outputs"].items():
                now = guest.get(f"/jobs/{job_id}/tasks/{component}/outputs/data", limit=1000)
                assert numbers(now, before["columns"]) == pytest.approx(numbers(before, before["columns"])), component


def numbers(table, columns):
    """By id and column."""
    found = {(row[0], name): row[table["columns"].index(name)] for row in table["rows"] for name in columns}
    found = {place: value for place, value in found.items() if isinstance(value, int | float)}
    assert len(set(found.values())) > 4
    return found
