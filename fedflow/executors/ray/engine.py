"""The site's end of Ray: it passes each call to a driver process.

Ray ends a driver that loses the cluster, and its calls can block without limit. Neither may happen to the site.
"""

import os
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from fedflow.executors.engine import Entry, Order
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store.settings import Settings

ANSWER_SECONDS = 60
_PAUSE_SECONDS = 10.0  # after a failure, because each new driver costs a second of processor time


class RayEngine:
    title = "Ray"

    def __init__(self, settings: Settings) -> None:
        if find_spec("ray") is None:
            raise Invalid("executor is ray, but Ray is not installed here; run `pip install 'fedflow[ray]'`.")
        if settings.ray_address is None:
            raise Invalid("executor is ray, so set ray_address to the HOST:PORT of the cluster's head.")
        if settings.ray_token_file and not Path(settings.ray_token_file).is_file():
            raise Invalid(f"ray_token_file is {settings.ray_token_file}, and there is no such file.")
        self._settings, self._address = settings, settings.ray_address
        self._driver: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._failure, self._paused_until = "", 0.0

    def submit(self, order: Order) -> None:
        self._call("submit", order, self._settings.ray_borrowed_cores)

    def survey(self, names: Collection[str]) -> list[Entry]:
        return list(self._call("survey", set(names))) if names else []

    def cancel(self, entries: Sequence[Entry]) -> None:
        self._call("cancel", [entry.name for entry in entries])

    def describe(self) -> str:
        return f"{self._call('describe')} at {self._address}"

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            process, connection = driver
            process.kill()
            process.wait()
            connection.close()

    def _call(self, *request: object) -> Any:
        if time.monotonic() < self._paused_until:
            raise Unavailable(self._failure)
        _, connection = self._driver = self._driver or self._start()
        try:
            connection.send(request)
            failure, answer = connection.recv() if connection.poll(ANSWER_SECONDS) else ("there was no answer", None)
        except (EOFError, OSError):
            failure = "the connection was lost"
        if not failure:
            return answer
        self.close()
        advice = "check that it runs, that this machine is one of its nodes, and the token"
        self._failure = f"Ray at {self._address} cannot be used ({failure}); {advice}"
        self._paused_until = time.monotonic() + _PAUSE_SECONDS
        raise Unavailable(self._failure)

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
        if file := self._settings.ray_token_file:
            environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": file}
            environment.pop("RAY_AUTH_TOKEN", None)  # Ray would prefer it
        near, far = Pipe()
        with far:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "fedflow.executors.ray.driver", self._address, str(far.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[far.fileno()],
                cwd="/",  # Ray puts it on every worker's import path
                env=environment,
                start_new_session=True,
            )
        return process, near
