"""Three paired sites. The first keeps its state in a database server, and every link runs through a proxy."""

import itertools
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import requests

from tests.chaos import processes
from tests.databases import database_server, quiet_port
from tests.proxy import Proxy
from tests.sites import Server, wait_for

PARTIES = (1, 2, 3)
_SETTINGS = {"slots": 3, "checkpoint_seconds": 0.05}


class Cluster:
    def __init__(self, folder, database):
        self.database, self.witness, self._log = database, folder / "witness", folder / "faults.log"
        self.witness.mkdir()
        self.servers, self.proxies = {}, {}
        for party in PARTIES:
            settings = _SETTINGS | ({"database_url": database.new_url()} if party == PARTIES[0] else {})
            server = self.servers[party] = Server(folder / str(party), party, **settings)
            server.variables |= {
                "PYTHONPATH": str(Path(__file__).parent / "witness"),
                "FEDFLOW_MODULE_WITNESS": str(self.witness),
            }
            server.url = f"http://127.0.0.1:{quiet_port()}"  # clients find a restarted site where it was

    def note(self, event):
        """With the time as the sites' logs give it."""
        with self._log.open("a") as log:
            print(datetime.now(UTC).isoformat(timespec="milliseconds"), event, file=log)

    def launch(self, server):
        server.launch(int(server.url.rpartition(":")[2]))

    def restart(self, server):
        """As a service manager would: a server does not start while its database is down, so try again."""

        def is_back():
            if server.process.poll() is not None:
                assert "database_url" in server.settings, f"party {server.party} did not start; see {server.log}"
                self.launch(server)
            return self.is_healthy(server)

        self.launch(server)
        wait_for(is_back, f"party {server.party} to come back", timeout=90, pause=0.1)

    def is_healthy(self, server):
        with suppress(requests.RequestException):
            return server.http.get(f"{server.url}/readyz", timeout=10).ok

    def is_linked(self, server, peer):
        with suppress(requests.RequestException, AssertionError):
            parties = server.get("/parties")["items"]
            return any(party["party_id"] == peer.party and party["link"]["up"] for party in parties)


@contextmanager
def three_sites(folder):
    with ExitStack() as stack:
        cluster = Cluster(folder, stack.enter_context(database_server(folder / "database")))
        for dialler, listener in itertools.combinations(cluster.servers.values(), 2):
            cluster.proxies[dialler.party, listener.party] = stack.enter_context(closing(Proxy(dialler, listener)))
            listener.trust({**dialler.card, "address": None})  # or it would dial round the proxy
        for server in cluster.servers.values():
            cluster.launch(server)
            stack.callback(_end, server)
        for server in cluster.servers.values():
            server.wait_until_healthy().wait_for_links()
        yield cluster


def _end(server):
    processes.kill_together(lambda: processes.of(server))
    server.process.wait()
    server.http.close()
