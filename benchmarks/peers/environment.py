"""A peer's own virtual environment, and the processes that run in it."""

import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.peers.work import PATIENCE_SECONDS

ROOT = Path(__file__).resolve().parents[2]
REQUIREMENTS = {"flower": "flwr==1.42.0", "nvflare": "nvflare==2.9.0"}


def _programs(peer):
    return ROOT / ".peers" / peer / "bin"


def install(peer):
    python = _programs(peer) / "python"
    if not (_programs(peer) / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", _programs(peer).parent], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", REQUIREMENTS[peer]], check=True
    )


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Processes:
    """They see none of the user's variables or settings, and end with the `with` block, as do their descendants."""

    def __init__(self, peer, folder, **variables):
        self._folder, self._started, self._servers = folder, [], {}
        self._variables = {
            "PATH": f"{_programs(peer)}:/usr/bin:/bin",
            "PYTHONPATH": str(ROOT),
            "HOME": str(folder),
            "TMPDIR": str(folder),
            **variables,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = []
        for process in self._started:
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    family += [process, *process.children(recursive=True)]
        for process in family:  # nothing of theirs is kept, so they need no time to tidy up
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family, timeout=10)

    def serve(self, name, *command, **variables):
        self._servers[name] = self._start(name, command, variables)

    def call(self, name, *command):
        process = self._start(name, command, {})
        for _ in range(2 * PATIENCE_SECONDS):
            if (code := process.poll()) == 0:
                return
            if code is not None:
                raise self._failure(name, "failed")
            for server, running in self._servers.items():
                if running.poll() is not None:
                    raise self._failure(server, "stopped")
            with suppress(psutil.TimeoutExpired):
                process.wait(1)
        raise self._failure(name, "did not end")

    def submit(self, app, *arguments):
        """Runs a job through a file of `apps/`, and gives the seconds that it measured."""
        seconds = self._folder / "seconds"
        seconds.unlink(missing_ok=True)
        self.call("submit", "python", "-m", f"benchmarks.peers.apps.{app}", seconds, *arguments)
        return float(seconds.read_text())

    def _start(self, name, command, variables):
        with self._log(name).open("w") as log:
            process = psutil.Popen(
                [str(word) for word in command],
                cwd=self._folder,
                env=self._variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # or Ctrl-C would end it before its children are found
            )
        self._started.append(process)
        return process

    def _log(self, name):
        return self._folder / f"{name}.log"

    def _failure(self, name, how):
        return RuntimeError(f"{name} {how}:\n{self._log(name).read_text()[-2000:]}")
