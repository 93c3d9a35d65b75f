"""The client's signatures, against a real server with several workers."""

import subprocess
import sys

import pytest
import requests

from tests.fate_client.harness import fate_client
from tests.sites import Server, running


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running(Server(tmp_path_factory.mktemp("signing") / "site", 9999, api_workers=2)) as (site,):
        yield site


@pytest.fixture(scope="module")
def keys(site):
    """The options for `flow init`, as `fedflow token add` prints them."""
    command = [sys.executable, "-m", "fedflow", "token", "add", "eve", "--role", "viewer", "--signing"]
    printed = subprocess.check_output(command, text=True, env={"FEDFLOW_HOME": str(site.home.root)})
    return printed.splitlines()[-1].split()


@pytest.fixture(scope="module")
def client(site, keys):
    with fate_client(site.home.root.with_name("client"), site.url, *keys[1::2]) as client:
        yield client


def test_the_client_needs_the_right_keys_and_then_has_its_tokens_role(site, client, keys):
    client.flow("init", "--reset")
    client.flow("init", "--ip", "127.0.0.1", "--port", site.url.rpartition(":")[2])
    assert "fedflow token add --signing" in client.reply("job list")["retmsg"]
    client.flow("init", *keys[:-1], "wrong")
    assert client.reply("job list")["retcode"] == 401
    client.flow("init", *keys)
    assert client.flow("job list")["data"] == {"count": 0, "jobs": []}
    assert "needs the role submitter" in client.reply("job stop", "-j", 1)["retmsg"]


def test_a_recorded_request_is_refused_by_every_worker_and_after_a_restart(site, client):
    sent = client.post("resource/query", {})
    assert sent["reply"]["retcode"] == 0

    def replay():
        with requests.Session() as http:
            http.trust_env = False
            return http.post(f"{site.url}/v1/resource/query", b"{}", headers=sent["headers"], timeout=60).json()

    assert all("received before" in replay()["retmsg"] for _ in range(8))
    site.kill()
    site.start()
    assert "received before" in replay()["retmsg"]


def test_no_other_header_with_an_underscore_reaches_the_site(site):
    def status(header):
        with requests.Session() as http:
            http.trust_env = False
            return http.delete(f"{site.url}/api/v1/session", headers={header: "a script"}, timeout=60).status_code

    assert (status("X-Requested-With"), status("X_Requested_With")) == (200, 403)
