"""Two paired sites in a temporary folder, and their removal."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from fedflow.home import Home
from fedflow.rest import Rest
from fedflow.services.operation import parties
from fedflow.services.site import Site
from fedflow.spec.errors import FedflowError, Unavailable
from fedflow.spec.states import State

PARTIES = {"guest": 9999, "host": 10000}
_START_SECONDS = 120
_STOP_SECONDS = 15


@dataclass(frozen=True)
class Server:
    home: Home
    process: subprocess.Popen[bytes]
    client: Rest

    @property
    def log(self) -> Path:
        return self.home.root.with_suffix(".log")


class Pair:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="fedflow-demo-")).resolve()
        self.servers: dict[str, Server] = {}
        self._family: set[psutil.Process] = set()

    def start(self) -> None:
        # Settings meant for the user's own site would override the demo's, here and in the servers.
        for name in [name for name in os.environ if name.startswith("FEDFLOW_")]:
            del os.environ[name]
        homes = {role: Home.at(self.folder / role) for role in PARTIES}
        cards = {role: parties.initialise(homes[role], party, 0, None, None) for role, party in PARTIES.items()}
        for role, other in (("guest", "host"), ("host", "guest")):
            site = Site.open(homes[role])
            parties.add(site, cards[other].model_dump(mode="json"))
            site.db.close()
            self.servers[role] = _launch(homes[role])

    def await_ready(self, between: Callable[[], None]) -> None:
        give_up = time.monotonic() + _START_SECONDS
        for role, server in self.servers.items():
            while problem := _problem(server):
                between()
                if time.monotonic() > give_up:
                    raise Unavailable(f"The {role}'s site did not start: {problem}\n{_last_words(server)}")
                time.sleep(0.05)

    def check(self) -> None:
        """Fail if a server has died."""
        self._note_family()
        for role, server in self.servers.items():
            if (code := server.process.poll()) is not None:
                raise Unavailable(f"The {role}'s server ended with exit code {code}.\n{_last_words(server)}")

    def remove(self) -> None:
        try:
            self._note_family()
            self._stop_jobs()  # first, because tasks outlive a server
            self._note_family()
            for server in self.servers.values():
                server.client.close()
                server.process.terminate()
            _wait_until(lambda: all(server.process.poll() is not None for server in self.servers.values()))
        finally:
            self._note_family()
            for process in self._family:
                with suppress(psutil.Error):
                    process.kill()
            _wait_until(lambda: not any(map(_is_alive, self._family)))
            for server in self.servers.values():
                server.process.kill()
                server.process.wait()
            shutil.rmtree(self.folder)

    def _stop_jobs(self) -> None:
        for server in self.servers.values():
            with suppress(FedflowError):  # the tasks of a server that cannot be asked are killed instead
                for job in server.client.items("jobs"):
                    if not State(job["state"]).ended:
                        server.client.post("jobs", job["job_id"], "stop")

    def _note_family(self) -> None:
        """Remember the servers' descendants, which can no longer be traced once a parent has died."""
        children: dict[int, list[psutil.Process]] = {}
        for process in psutil.process_iter(["ppid"]):
            children.setdefault(process.info["ppid"], []).append(process)
        servers = {server.process.pid for server in self.servers.values()}
        unseen = [process for process in children.get(os.getpid(), []) if process.pid in servers]
        unseen += filter(_is_alive, self._family)
        self._family = set()
        while unseen:
            if (process := unseen.pop()) not in self._family:
                self._family.add(process)
                unseen += children.get(process.pid, [])


def _launch(home: Home) -> Server:
    with home.root.with_suffix(".log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "fedflow", "server", "--home", str(home.root)],
            cwd=home.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C must not reach a server before its job has been stopped
        )
    return Server(home, process, Rest(home))


def _problem(server: Server) -> str | None:
    try:
        problem: str | None = server.client.get("site")["problem"]
    except Unavailable as error:
        return error.message
    return problem


def _last_words(server: Server) -> str:
    return "\n".join(server.log.read_text(errors="replace").splitlines()[-15:])


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _wait_until(condition: Callable[[], bool]) -> None:
    give_up = time.monotonic() + _STOP_SECONDS
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.02)
