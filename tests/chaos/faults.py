"""The faults. Each strikes at a site where a task is running, and says whether it found anything to hit."""

import random
import shutil
import signal
import threading
from collections import Counter
from functools import partial

from tests.chaos import processes
from tests.sites import is_gone, wait_for

_OWN = ("supervisor", "site process", "API master", "API worker", "fork server")


class Faults:
    def __init__(self, cluster, seed, longest_outage, in_background):
        self.hits = Counter()
        self.healing = threading.Event()  # ends every outage early
        self._cluster, self._longest_outage, self._in_background = cluster, longest_outage, in_background
        self._chance, self._shuffler = random.Random(f"targets {seed}"), random.Random(f"kinds {seed}")
        self._broken, self._deck = set(), []
        self.kinds = {
            **{f"kill -9 {part}": partial(self._kill, part) for part in (*_OWN[1:], "keeper", "task")},
            "kill -9 supervisor": partial(self._take_down, self._kill_supervisor),
            "kill -9 whole server": partial(self._take_down, self._kill_server),
            "machine crash": partial(self._take_down, self._crash),
            "SIGTERM and restart": partial(self._take_down, self._terminate),
            "link cut": partial(self._break_link, "cut", 0.25),
            "link black-holed": partial(self._break_link, "black_hole", 1),
            "database killed": self._kill_database,
        }

    def strike(self):
        """Try the next kinds at a busy site. They come from a shuffled deck, so each occurs as often as the others."""
        self._deck = self._deck or self._shuffler.sample(list(self.kinds), len(self.kinds))
        servers = list(self._cluster.servers.values())
        for server in self._chance.sample(servers, len(servers)):
            parts = processes.by_part(server)
            for kind in self._deck if parts["task"] else ():
                if self.kinds[kind](server, parts):
                    self._deck.remove(kind)
                    self.hits[kind] += 1
                    self._cluster.note(f"{kind} at party {server.party}")
                    return True
        return False

    def _repair_later(self, thing, share, repair):
        """After at most that share of the longest outage."""
        outage = self._chance.uniform(0.1, 1) * share * self._longest_outage
        self._broken.add(thing)

        def later():
            self.healing.wait(outage)
            repair()
            self._broken.remove(thing)

        self._in_background(later)
        return True

    def _kill(self, part, server, parts):
        return bool(parts[part]) and processes.send([self._chance.choice(parts[part])], signal.SIGKILL)

    def _take_down(self, end, server, parts):
        if server in self._broken:
            return False
        own = [process for part in _OWN for process in parts[part]]
        end(server, own)

        def restart():
            status = server.process.wait(30)
            assert status in (0, -signal.SIGKILL), f"party {server.party} ended with status {status}"
            wait_for(lambda: all(is_gone(process.pid) for process in own), f"party {server.party} to go", pause=0.1)
            self._cluster.restart(server)

        return self._repair_later(server, 0.15, restart)

    def _kill_supervisor(self, server, own):
        server.process.kill()

    def _terminate(self, server, own):
        server.process.terminate()

    def _kill_server(self, server, own):
        processes.kill_together(lambda: own)

    def _crash(self, server, own):
        processes.kill_together(lambda: processes.of(server))
        shutil.rmtree(server.home.run)

    def _break_link(self, how, share, server, parts):
        """Only a link that is up, between two sites that both run a task."""
        for (one, other), proxy in self._cluster.proxies.items():
            if server.party in (one, other) and proxy not in self._broken:
                peer = self._cluster.servers[other if server.party == one else one]
                if processes.by_part(peer)["task"] and self._cluster.is_linked(server, peer):
                    getattr(proxy, how)()
                    return self._repair_later(proxy, share, proxy.heal)
        return False

    def _kill_database(self, server, parts):
        database = self._cluster.database
        if database in self._broken or "database_url" not in server.settings:
            return False
        database.kill()
        return self._repair_later(database, 0.25, database.start)
