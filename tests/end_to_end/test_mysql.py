"""A site on MySQL, paired with one on SQLite."""

import json
import os
import subprocess
import sys
from urllib.parse import quote

import psutil
import pytest

from tests.databases import PASSWORD, database_name
from tests.sites import Server, probe_job, running, wait_for
from tests.stored.example import predict_conf, predictions, train_example


def fedflow(*words, stdin=None, **variables):
    command = [sys.executable, "-m", "fedflow", *map(str, words)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | variables, timeout=60)


def shows_password(data):
    return any(form.encode() in data for form in (PASSWORD, quote(PASSWORD, safe="")))


def pinned(mysql, url):
    return {party for (party,) in mysql.run(f"SELECT party FROM {database_name(url)}.peer")}


@pytest.fixture(scope="module")
def url(mysql):
    return mysql.new_url()


@pytest.fixture(scope="module")
def sites(tmp_path_factory, url):
    folder = tmp_path_factory.mktemp("pair")
    guest = Server(folder / "guest", 9999, cold=True, database_url=url)  # a test reads its process's environment
    host = Server(folder / "host", 10000)
    guest.trust(host.card)
    host.trust(guest.card)
    with running(guest, host):
        yield guest, host


def test_a_model_is_trained_deployed_and_predicted_with(sites):
    guest, host = sites
    trained = train_example(guest, host)
    version = guest.call("POST", f"/models/{trained}/deploy", json={})["model_version"]
    predicted = guest.submit(predict_conf(version), None)

    assert [site.wait(predicted)["state"] for site in sites] == ["success", "success"]
    assert predictions(guest, predicted) == pytest.approx(predictions(guest, trained))
    assert not guest.home.database.exists()


def test_a_job_outlives_a_restart_of_the_database_which_is_named_meanwhile(sites, mysql):
    guest, host = sites
    conf, dsl = probe_job(length=2)
    conf["component_parameters"]["common"]["probe_0"] = {"seconds": 1.5}
    job_id = guest.submit(conf, dsl)
    guest.wait_until_working(job_id)
    total = guest.get("/jobs")["total"]
    mysql.kill()
    try:
        refused = guest.http.post(f"{guest.url}/api/v1/jobs", json={"conf": conf, "dsl": dsl})
        wait_for(lambda: "database is not available" in guest.http.get(f"{guest.url}/readyz").text, "the cause")
        health = guest.http.get(f"{guest.url}/readyz")
        wait_for(lambda: not guest.attempt_processes(), "the task to end during the outage")
    finally:
        mysql.start()

    assert (refused.status_code, health.status_code) == (503, 503)
    assert "database is not available" in refused.json()["error"]["message"]
    assert [site.wait(job_id)["state"] for site in (guest, host)] == ["success", "success"]
    assert {len(task["attempts"]) for task in guest.tasks(job_id)} == {1}
    assert guest.get("/jobs")["total"] == total
    guest.wait_until_healthy()
    assert not shows_password(refused.content + health.content + guest.log.read_bytes())
    assert "Traceback" not in guest.log.read_text()


def test_the_password_reaches_no_task_file_or_reply(sites):
    guest = sites[0]
    job_id = guest.submit(*probe_job(hosts=[], seconds=600))
    guest.wait_until_working(job_id)
    told = [json.dumps([p.environ(), p.cmdline()], ensure_ascii=False).encode() for p in guest.attempt_processes()]
    guest.call("POST", f"/jobs/{job_id}/stop")
    guest.wait(job_id)
    replies = [guest.http.get(f"{guest.url}/api/v1/{path}").content for path in ("site", f"jobs/{job_id}/results")]
    files = [path.read_bytes() for path in guest.home.job(job_id).rglob("*.json*")]

    assert shows_password(str(psutil.Process(guest.process.pid).environ()).encode())
    assert told and files
    assert not shows_password(b"".join([*told, *replies, *files, guest.log.read_bytes()]))


def test_party_add_reaches_the_database_of_a_running_server_without_knowing_its_url(sites, mysql, url, tmp_path):
    card = {**Server(tmp_path / "new", 7).card, "address": None}
    done = fedflow("party", "add", "-", "--home", sites[0].home.root, stdin=json.dumps(card))
    assert done.returncode == 0, done.stderr
    assert pinned(mysql, url) == {7, 10000}
    assert not sites[0].home.database.exists()


def test_a_second_server_on_the_home_is_refused_if_it_has_another_database(sites, tmp_path):
    guest = sites[0]
    done = fedflow("server", "--home", guest.home.root, FEDFLOW_DATABASE_URL=f"sqlite:///{tmp_path}/other.db")
    assert done.returncode == 1
    assert "with another database" in done.stderr
    assert guest.home.url_file.read_text().strip() == guest.url


@pytest.mark.parametrize("when", ["at init", "after init"])
def test_commands_use_the_database_in_the_settings(mysql, tmp_path, when):
    home, url = tmp_path / "home", mysql.new_url()
    made = fedflow("init", "--party-id", 1, "--home", home, FEDFLOW_DATABASE_URL=url if when == "at init" else "")
    if when == "after init":
        with (home / "fedflow.toml").open("a") as file:
            file.write(f'database_url = "{url}"\n')
    added = fedflow("party", "add", "-", "--home", home, stdin=json.dumps(Server(tmp_path / "peer", 2).card))

    assert (made.returncode, added.returncode) == (0, 0), made.stderr + added.stderr
    assert pinned(mysql, url) == {2}
    assert not (home / "fedflow.db").exists()
    assert (home / "fedflow.toml").stat().st_mode & 0o077 == 0
    assert not shows_password((made.stdout + made.stderr).encode())


def test_a_server_with_a_wrong_password_says_so_and_ends(url, tmp_path):
    done = fedflow("server", "--home", tmp_path, "--port", 0, FEDFLOW_DATABASE_URL=url.replace("@", "x@"))
    assert done.returncode == 3
    assert "Access denied" in done.stderr
    assert "Traceback" not in done.stderr
    assert not shows_password((done.stdout + done.stderr).encode())
