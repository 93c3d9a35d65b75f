"""Two servers for one site, for tests and benchmarks of failover."""

from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil
import requests

from tests.databases import quiet_port
from tests.sites import Server, running, wait_for


class Twin(Server):
    """One of several servers on a home, each with a port and a log of its own."""

    def __init__(self, original, name):
        super().__init__(original.home.root, **original.settings)
        self.http.headers.update(original.http.headers)
        self.log, self.port = self.log.with_name(f"{name}.log"), quiet_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def launch(self):
        """Only while no other server is up on the home, because it removes the address that they publish."""
        super().launch(self.port)

    def wait_until_healthy(self):
        def healthy():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(requests.ConnectionError):
                return self.http.get(f"{self.url}/readyz", timeout=30).ok

        wait_for(healthy, "the server to start", pause=0.05)
        return self

    def is_scheduling(self):
        with suppress(FileNotFoundError):
            return self.home.url_file.read_text().strip() == self.url

    def wait_until_scheduling(self):
        wait_for(self.is_scheduling, "the takeover")
        self.wait_until_healthy()


class Twins(NamedTuple):
    one: Twin
    other: Twin
    peer: Server


@contextmanager
def twins(folder, database_url):
    """The peer has no port of its own, so it must dial whichever server schedules."""
    site, peer = Server(folder / "site", 9999, database_url=database_url, slots=2), Server(folder / "peer", 10000)
    site.trust({**peer.card, "address": None})
    peer.trust(site.card)
    with running(Twin(site, "one"), Twin(site, "other"), peer) as servers:
        peer.wait_for_links()
        yield Twins(*servers)


def scheduling_first(site):
    return (site.one, site.other) if site.one.is_scheduling() else (site.other, site.one)


@contextmanager
def frozen(processes):
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()
