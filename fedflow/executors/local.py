"""Run attempts as processes of this machine."""

import logging
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from fedflow.executors import environment, record, ticket
from fedflow.home import AttemptKey, Home, publish
from fedflow.runtime.assignment import SCRATCH, Assignment
from fedflow.spec.attempt import Exit
from fedflow.spec.errors import Unavailable

log = logging.getLogger(__name__)
_CLAIM_SECONDS = 30.0


class LocalExecutor:
    def __init__(self, home: Home, plugin_folder: str | None) -> None:
        self._home, self._plugin_folder = home, plugin_folder
        self._server = self._start_fork_server()
        self._unclaimed: dict[AttemptKey, float] = {}  # sent to the fork server, and when

    def wait_until_ready(self) -> None:
        assert self._server.stdout
        select.select([self._server.stdout], [], [], 120)
        if not self._server.stdout.read(1):
            raise Unavailable("The process that starts tasks failed; the lines above say why.")

    def launch(self, assignment: Assignment) -> None:
        key, text = assignment.key, assignment.model_dump_json().encode()
        with publish(self._home.attempt(key) / ticket.ASSIGNMENT, durable=False) as file:
            file.write(text)
        with publish(self._home.log(key), durable=False):
            pass
        self.revive()
        assert self._server.stdin
        with suppress(BrokenPipeError):  # `poll` will find the attempt lost
            self._server.stdin.write(text + b"\n")
            self._server.stdin.flush()
        self._unclaimed[key] = time.monotonic()

    def poll(self, key: AttemptKey) -> Exit | None:
        folder = self._home.attempt(key)
        seen = record.read(folder)
        if seen is None:
            sent = self._unclaimed.get(key)
            if sent is not None and self._server.poll() is None:
                if time.monotonic() - sent < _CLAIM_SECONDS:
                    return None
                self._server.kill()  # it hangs, and would lose every later launch too
            record.revoke(folder)
            seen = record.read(folder)
        self._unclaimed.pop(key, None)
        if seen and (seen.exit or seen.alive):
            return seen.exit
        if seen is None or seen.pid is None:
            return Exit("lost", "the attempt was never started: the server or its fork server went away")
        if _kill_orphans(seen):
            return None
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        return Exit("lost", "the attempt's processes vanished")

    def pending(self, key: AttemptKey) -> str | None:
        return None

    def stop(self, key: AttemptKey, *, force: bool) -> None:
        folder = self._home.attempt(key)
        record.revoke(folder)
        seen = record.read(folder)
        if (folder / ticket.NAME).exists():  # launched under another executor, so its pid is another machine's
            with suppress(OSError):
                (folder / ticket.KILL).touch()
        elif seen and seen.alive and seen.pid:
            with suppress(ProcessLookupError):
                os.kill(seen.pid, record.FORCE if force else signal.SIGTERM)

    def revive(self) -> None:
        if self._server.poll() is not None:
            log.warning("The fork server ended with status %s; starting another", self._server.returncode)
            self.close()
            self._server, self._unclaimed = self._start_fork_server(), {}

    def close(self) -> None:
        self._server.kill()
        with suppress(BrokenPipeError), self._server:
            pass

    def _start_fork_server(self) -> subprocess.Popen[bytes]:
        variables = environment.inherited(environment.GENERAL, environment.FOR_MODULES, "CUDA_VISIBLE_DEVICES")
        # The home is named only so that `ps` shows whose processes these are.
        arguments = [str(self._home.root), self._plugin_folder or ""]
        return subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "fedflow.executors.fork_server", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables | environment.ONE_THREAD,
            start_new_session=True,
        )


def _kill_orphans(seen: record.Seen) -> bool:
    """Kill what a dead keeper left in its session. True while any of it remains."""
    if seen.boot_time is None or abs(psutil.boot_time() - seen.boot_time) > 60:
        return False
    members = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == seen.pid and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    if any(process.pid == seen.pid for process in members):
        return False  # a live leader is not the dead keeper: the number has been reused
    doomed = set(members)
    for process in members:  # first, because one that left the session can be found only while its parent lives
        with suppress(psutil.Error):
            doomed.update(process.children(recursive=True))
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    return bool(members)
