"""The compose file, by its own validator, and its services' commands as processes on loopback."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from fedflow.home import Home
from fedflow.rest import Rest, has_ended
from tests.databases import quiet_port
from tests.sites import need, wait_for

ROOT = Path(__file__).parents[2]
SET_UP = [sys.executable, str(ROOT / "docker" / "set_up.py")]
NAMES = ("lender", "shop")


@pytest.fixture(scope="module")
def services():
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    works = shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0
    need(works, "Docker Compose, version 2 or later")
    command += ["--file", ROOT / "docker" / "compose.yaml", "config", "--format", "json"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    return json.loads(checked.stdout)["services"]


def test_only_the_two_apis_are_published_on_loopback_and_under_their_public_urls(services):
    published = {
        name: f"https://{port['host_ip']}:{port['published']}"
        for name, service in services.items()
        for port in service.get("ports", ())
    }
    assert published == {"lender": "https://127.0.0.1:9391", "shop": "https://127.0.0.1:9392"}
    assert published == {name: services[name]["environment"]["FEDFLOW_PUBLIC_URL"] for name in NAMES}


def test_the_sites_share_no_volume_but_the_cards(services):
    lender, shop = (
        {volume["source"] for each in (name, f"{name}-db") for volume in services[each]["volumes"]} for name in NAMES
    )
    assert lender & shop == {"cards"}


class Service:
    """A site's command from the compose file. Later options win, and move it onto this machine's loopback."""

    def __init__(self, name, service, folder, mysql):
        self.home, self.log, self.process = Home.at(folder / name), folder / f"{name}.log", None
        self.password = folder / f"{name}.password"
        self.variables = service["environment"] | {"FEDFLOW_HOME": str(self.home.root), "FEDFLOW_PORT": "0"}
        self.command = [
            *(*SET_UP, *service["command"], "--host=127.0.0.1", f"--peer-address=127.0.0.1:{quiet_port()}"),
            f"--database={name}@127.0.0.1:{mysql.port}/{name}",
            *(f"--password-file={self.password}", f"--cards={folder / 'cards'}"),
        ]
        self.api = Rest(self.home)

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, env=os.environ | self.variables, stdout=log, stderr=log)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(FileNotFoundError, requests.ConnectionError), requests.Session() as http:
            http.trust_env = False
            url = self.home.url_file.read_text().strip()
            return http.get(f"{url}/readyz", verify=self.home.keys / "api-certificate.pem", timeout=30).ok

    def stop(self):
        self.api.close()
        if self.process:
            self.process.terminate()
            return self.process.wait(30)
        return None

    def state(self):
        kept = {kind: list(self.api.items(kind)) for kind in ("tables", "grants")}
        return kept | {"card": self.api.get("site", "card"), "settings": self.home.settings.read_text()}


@pytest.fixture
def sites(services, tmp_path, mysql):
    both = [Service(name, services[name], tmp_path, mysql) for name in NAMES]
    yield both
    for site in both:
        site.stop()


def make_passwords(sites):
    runpy.run_path(SET_UP[1])["main"](["passwords", *(str(site.password) for site in sites)], standalone_mode=False)


def up(sites):
    for site in sites:
        site.launch()
    for site in sites:
        wait_for(site.is_ready, "the site", timeout=120)


def test_the_set_up_finishes_after_a_failure_changes_nothing_again_and_runs_the_example_job(sites, mysql):
    lender, shop = sites
    make_passwords(sites)
    passwords = [site.password.read_text() for site in sites]
    assert passwords[0] != passwords[1]

    lender.launch()  # before its database exists
    assert lender.process.wait(120) == 1
    assert lender.log.read_text().startswith("Error: ")

    for name, password in zip(NAMES, passwords, strict=True):  # as the database's image does
        user = f"{name}@'127.0.0.1'"
        mysql.run(f"CREATE DATABASE {name}", f"CREATE USER {user} IDENTIFIED BY '{password}'")
        mysql.run(f"GRANT ALL ON {name}.* TO {user}")
    up(sites)
    shop.api.call("DELETE", "tables", "example", "other_lender")  # which a restart must not bring back
    before = [site.state() for site in sites]
    assert [site.stop() for site in sites] == [0, 0]

    make_passwords(sites)
    up(sites)
    assert [site.password.read_text() for site in sites] == passwords
    assert [site.state() for site in sites] == before

    files = (ROOT / "conf" / "examples" / f"hetero_lr_{part}.json" for part in ("conf", "dsl"))
    job_id = lender.api.submit(*(json.loads(file.read_text()) for file in files))["job_id"]
    job = wait_for(lambda: has_ended(job := lender.api.get("jobs", job_id)) and job, "the job", timeout=120)
    assert job["state"] == "success"
    for site, password in zip(sites, passwords, strict=True):
        assert not site.home.database.exists()
        assert password not in site.log.read_text()
