"""Homes that a release has made must open in every later one. Never make an archive again to pass this."""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from fedflow.federation import identity
from fedflow.services.operation import parties
from fedflow.services.site import Site
from tests.databases import quiet_port
from tests.sites import Server, running
from tests.stored.example import predict_conf, predictions

ARCHIVES = sorted(Path(__file__).parent.glob("homes-*.tar.xz"))


def reopen(folder, party):
    """On a port that is free today."""
    port = quiet_port()
    server = Server(folder / str(party), peer_port=port, peer_address=f"127.0.0.1:{port}")
    server.http.headers["Authorization"] = f"Bearer {server.home.token.read_text().strip()}"
    site = Site.open(server.home, server.settings)
    with closing(site.db):
        return server, parties.card(site), identity.pinned(site.db)


def read_everything(site):
    """Gives how many outputs there were. Any reply but a success fails the test."""
    for table in site.get("/tables")["items"]:
        assert site.get(f"/tables/{table['namespace']}/{table['name']}/rows")["rows"]
    outputs = 0
    for job in site.get("/jobs")["items"]:
        path = f"/jobs/{job['job_id']}"
        assert site.get(f"{path}/conf")["dsl"]
        site.get(f"{path}/results")
        for task in site.tasks(job["job_id"]):
            if task["local"] and task["state"] == "success":
                place = f"{path}/tasks/{task['component']}"
                assert site.get(f"{place}/log")["text"]
                outputs += len([site.get(f"{place}/outputs/{each['name']}") for each in site.get(place)["outputs"]])
    return outputs


@pytest.mark.parametrize("archive", ARCHIVES or [None], ids=lambda path: path and path.name)
def test_stored_homes_open_run_their_queue_and_predict_as_they_did(archive, tmp_path):
    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    (guest, guest_card, guest_pins), (host, host_card, host_pins) = (reopen(tmp_path, party) for party in (9999, 10000))
    assert guest_pins[10000].fingerprint == host_card.fingerprint
    assert host_pins[9999].fingerprint == guest_card.fingerprint
    guest.trust(host_card.model_dump())
    host.trust(guest_card.model_dump())

    with running(guest, host):
        host.grant("example.shop", 9999)  # a home from before grants has none
        for site in (guest, host):
            states = [site.wait(expected[name])["state"] for name in ("trained", "failed", "queued")]
            assert states == ["success", "failed", "success"]
            assert site.get("/tables")["total"] == 1
            assert read_everything(site) >= 7
        assert guest.job(expected["failed"])["cause"]["message"] == expected["cause"]
        assert [job["job_id"] for job in guest.get("/jobs", search="café")["items"]] == [expected["trained"]]
        assert predictions(guest, expected["trained"]) == expected["scores"]

        job_id = guest.submit(predict_conf(expected["deployed"]), None)
        assert guest.wait(job_id)["state"] == "success"
        assert predictions(guest, job_id) == pytest.approx(expected["scores"])
