"""Real sites for tests and benchmarks: each a `fedflow server` process in its own home, on loopback."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests

from fedflow.home import Home
from fedflow.services.operation import parties
from fedflow.services.site import Site
from tests.warm import WarmProcess

ENDED = {"success", "failed", "canceled", "timeout"}
SHARED = Path(__file__).resolve().parents[2] / "shared"
EXTRA_MODULES = str(Path(__file__).parent / "extra_modules")
_ALTERED = str(Path(__file__).parent / "altered")
_ALTERATIONS = {"FEDFLOW_MODULE_CLOCK_SHIFT", "TEST_IMPATIENT", "TEST_SHORT_WATCHDOGS"}  # what that folder obeys


def need(present, what):
    """Skip a test for want of something, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def wait_for(probe, what="the condition", timeout=60, pause=None):
    """The first true value of `probe()`. By default it looks ever less often, to leave the cores to the sites."""
    started = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - started
        assert waited < timeout, f"gave up waiting for {what}"
        time.sleep(min(max(0.03, waited / 5), 0.4) if pause is None else pause)
    return value


class Server:
    """A site's home, and its server when started. `settings` become FEDFLOW_* variables.

    With `extra_modules`, its plug-in folder is the one of that name.
    Peers may run the test modules and an uncapped Probe, unless it is given `peer_modules=""`.
    Under pytest it is forked from a warm process, unless it is `cold` or has variables that are not settings.
    """

    def __init__(self, folder, party=None, extra_modules=False, cold=False, **settings):
        self.home, self.party, self.process, self.url = Home.at(folder), party, None, None
        self.settings, self.cold = settings, cold
        self.variables = {f"FEDFLOW_{name.upper()}": str(value) for name, value in settings.items()}
        self.variables.setdefault("FEDFLOW_PEER_MODULES", "Probe Misbehave Chatter")
        self.variables.setdefault("FEDFLOW_PLUGIN_FOLDER", EXTRA_MODULES if extra_modules else "")
        self.log = self.home.root.with_name(f"{self.home.root.name}.log")
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.http = requests.Session()
        self.http.trust_env = False
        if party is not None:
            self.card = parties.initialise(self.home, party, 0, None, None).model_dump()
            self.http.headers["Authorization"] = f"Bearer {self.home.token.read_text().strip()}"

    def trust(self, card):
        """Pin a peer's card, whether or not the server runs."""
        site = Site.open(self.home, self.settings)
        try:
            parties.add(site, card)
        finally:
            site.db.close()

    def launch(self, port=0):
        self.home.url_file.unlink(missing_ok=True)
        words = ["server", "--home", str(self.home.root), "--port", str(port)]
        command = [sys.executable, "-m", "fedflow", *words]
        variables = os.environ | {"PYTHONPATH": _ALTERED if _ALTERATIONS & set(self.variables) else ""} | self.variables
        with self.log.open("ab") as log:
            if self._needs_new_interpreter():
                self.process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables
                )
            else:
                self.process = WarmProcess(words, variables, self.log)

    def _needs_new_interpreter(self):
        plain = all(re.match("FEDFLOW_(?!MODULE_)", name) for name in self.variables)
        return self.cold or not plain or "PYTEST_CURRENT_TEST" not in os.environ

    def wait_until_healthy(self):
        def healthy():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(FileNotFoundError, requests.ConnectionError):
                self.url = self.home.url_file.read_text().strip()
                return self.http.get(f"{self.url}/readyz", timeout=30).ok

        wait_for(healthy, "the server to start", pause=0.05)
        return self

    def start(self, port=0):
        self.launch(port)
        return self.wait_until_healthy()

    def stop(self):
        if self.process and self.process.poll() is None:
            self.http.close()
            self.process.terminate()
            self.process.wait(30)

    def kill(self):
        """SIGKILL the server's own processes, and leave its attempts running."""
        for process in self.own_processes():
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        self.process.wait(30)

    def own_processes(self):
        supervisor = psutil.Process(self.process.pid)
        attempts = {process.pid for process in self.attempt_processes()}
        return [supervisor, *(p for p in supervisor.children(recursive=True) if p.pid not in attempts)]

    def attempt_processes(self):
        """Every live process in the sessions that this home's keepers recorded."""
        lines = (path.read_text().partition("\n")[0] for path in self.home.root.glob("jobs/**/process.jsonl"))
        sessions = {json.loads(line)["pid"] for line in lines if line}
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in sessions and str(self.home.root) in process.cmdline():
                    found.append(process)
        return found

    def fork_server(self):
        """None while there is none."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                for grandchild in child.children():
                    if "fedflow.executors.fork_server" in grandchild.cmdline():
                        return grandchild
        return None

    def site_process(self):
        return wait_for(self.fork_server, "the fork server").parent()

    def api_processes(self):
        """Gunicorn's master, then its workers."""
        (master,) = set(psutil.Process(self.process.pid).children()) - {self.site_process()}
        return [master, *master.children()]

    def crash(self):
        """Kill every process of the site as a power cut would: none lives to see another die."""
        processes = [*self.own_processes(), *self.attempt_processes()]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with suppress(psutil.Error):
                    process.send_signal(number)
        self.process.wait(30)
        wait_for(lambda: all(is_gone(process.pid) for process in processes), "the processes to die")

    def leftovers(self):
        """Whatever an idle site should not have: processes, reservations, mail and half-written files."""
        site = self.get("/site")
        found = [] if site["free_slots"] == site["slots"] else [f"{site['free_slots']} of {site['slots']} slots free"]
        for process in psutil.process_iter(["cwd"]):  # a task's descendants inherit its folder, whatever their session
            if Path(process.info["cwd"] or "/").is_relative_to(self.home.root):
                found.append(process)
        for folder, _, names in os.walk(self.home.root):
            found += [Path(folder, name) for name in names if name.endswith(".partial")]
        return [*found, *self.attempt_processes(), *self.home.mail.iterdir()]

    def wait_until_idle(self):
        with suppress(AssertionError):
            wait_for(lambda: not self.leftovers(), timeout=30, pause=0.05)
            return
        assert not (left := self.leftovers()), left

    def attempts(self, job_id, component):
        """Those of this site's first member."""
        return self.get(f"/jobs/{job_id}/tasks/{component}")["attempts"]

    def task_log(self, job_id, component, attempt=0):
        """Read from the home, so that it needs no server. Empty until the attempt starts."""
        return "".join(path.read_text() for path in self.home.logs(job_id).glob(f"*/*/{component}/{attempt}.log"))

    def close(self):
        self.stop()
        self.http.close()
        for process in self.attempt_processes():
            with suppress(psutil.Error):
                process.kill()

    def call(self, method, path, **options):
        reply = self.http.request(method, f"{self.url}/api/v1{path}", timeout=60, **options)
        assert reply.ok, reply.text
        return reply.json()

    def get(self, path, **query):
        return self.call("GET", path, params=query)

    def upload(self, table, text, grant=True, **options):
        """Also grants the table to the peers that the site has now, unless told not to."""
        uploaded = self.call("PUT", f"/tables/{table.replace('.', '/', 1)}", data=text.encode(), params=options)
        if grant:
            self.grant_to_peers(table)
        return uploaded

    def grant(self, table, party, **limits):
        """`table` is NAMESPACE.NAME or a namespace, and `limits` are further keys of POST /grants."""
        namespace, _, name = table.partition(".")
        return self.call(
            "POST", "/grants", json={"party_id": party, "namespace": namespace, "name": name or None} | limits
        )

    def grant_to_peers(self, table, **limits):
        for peer in self.get("/parties")["items"] if self.party is not None else ():
            self.grant(table, peer["party_id"], **limits)

    def submit(self, conf, dsl):
        return self.call("POST", "/jobs", json={"conf": conf, "dsl": dsl})["job_id"]

    def job(self, job_id):
        """The job, or an empty dict while this site has not heard of it."""
        reply = self.http.get(f"{self.url}/api/v1/jobs/{job_id}", timeout=60)
        assert reply.status_code in (200, 404), reply.text
        return reply.json() if reply.ok else {}

    def wait(self, job_id, timeout=120, pause=None):
        def ended():
            job = self.job(job_id)
            return job.get("state") in ENDED and not job["provisional"] and job

        return wait_for(ended, f"job {job_id} to end", timeout, pause)

    def tasks(self, job_id):
        return self.get(f"/jobs/{job_id}/tasks")["items"] if self.job(job_id) else []

    def wait_until_working(self, job_id):
        """Until a task of the job has a process here."""
        logs = self.home.root / "logs" / job_id
        wait_for(lambda: any(" starts as " in log.read_text() for log in logs.glob("**/*.log")), "a task to start")

    def wait_for_links(self):
        wait_for(lambda: all(peer["link"]["up"] for peer in self.get("/parties")["items"]), "the links")


@contextmanager
def running(*servers):
    try:
        for server in servers:
            server.launch()
        for server in servers:
            server.wait_until_healthy()
        yield servers
    finally:
        for server in servers:
            if server.process and server.process.poll() is None:
                server.http.close()
                server.process.terminate()
        for server in servers:
            server.close()


@contextmanager
def standalone(folder, **settings):
    with running(Server(folder / "standalone", **settings)) as (server,):
        yield server


@contextmanager
def paired(folder, party_ids=(9999, 10000), **settings):
    """The first site is paired with each of the others, which are not paired with each other."""
    first, *others = servers = [Server(folder / str(party), party, **settings) for party in party_ids]
    for other in others:
        first.trust(other.card)
        other.trust(first.card)
    with running(*servers):
        for server in servers:
            server.wait_for_links()
        yield servers


def probe_job(guest=9999, hosts=(10000,), length=1, job=None, per_host=None, **parameters):
    """The conf and DSL of a chain of Probe components."""
    names = [f"probe_{index}" for index in range(length)]
    components = {name: {"module": "Probe", "output": {"data": ["data"]}} for name in names}
    for earlier, name in itertools.pairwise(names):
        components[name]["input"] = {"data": {"data": [f"{earlier}.data"]}}
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": guest},
        "role": {"guest": [guest], **({"host": list(hosts)} if hosts else {})},
        "job_parameters": {"common": job or {}},
        "component_parameters": {"common": dict.fromkeys(names, parameters)},
    }
    if per_host:
        conf["component_parameters"]["role"] = {"host": {"0": dict.fromkeys(names, per_host)}}
    return conf, {"components": components}


def misbehaving_job(guest, host):
    """The conf and DSL of one Misbehave component, with each role's parameters. Needs `extra_modules`."""
    conf, _ = probe_job()
    conf["component_parameters"] = {"role": {"guest": {"0": {"bad": guest}}, "host": {"0": {"bad": host}}}}
    return conf, {"components": {"bad": {"module": "Misbehave"}}}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
