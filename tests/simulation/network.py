"""Links that carry snapshots and reports, badly."""

from collections import defaultdict
from typing import NamedTuple


class Cut(NamedTuple):
    noticed: float  # until then, both ends think that the link is up
    until: float


class Network:
    def __init__(self, world):
        self._world = world
        self.cuts = {}  # by sender and receiver
        self.mishaps, self.mishap_rate = [], 0.0
        self._flying = []
        self._sent = 0
        self._newest = {}
        self._history = defaultdict(list)  # by job

    @property
    def is_empty(self):
        return not self._flying

    def is_introducing(self, job_id, machine):
        messages = [flight[4] for flight in self._flying if flight[3] == machine.party]
        messages += machine.server.news.values() if machine.server else ()
        return any(m.job_id == job_id and _introduces(m) for m in messages)

    def carries(self, sender, receiver):
        cut = self.cuts.get((sender, receiver))
        return cut is None or cut.until <= self._world.clock

    def reachable(self, party):
        def seems_up(peer):
            cut = self.cuts.get((peer, party))
            return cut is None or not cut.noticed <= self._world.clock < cut.until

        return frozenset(p for p, peer in self._world.machines.items() if p != party and peer.server and seems_up(p))

    def send(self, sender, receiver, message):
        world, delays = self._world, [0.0]
        if not self.carries(sender, receiver):
            return
        if world.rng.random() < self.mishap_rate:
            mishap = world.rng.choice(self.mishaps)
            world.note("fault", mishap.__name__, f"{sender} to {receiver}, job {message.job_id} {message.stamp}")
            delays = mishap(world.rng)
        self._sent += 1
        self._history[message.job_id].append((self._sent, sender, receiver, message))
        self._flying += [(world.clock + delay, self._sent, sender, receiver, message) for delay in delays]

    def repeat_old(self, job_id):
        """Some of all that was ever said about the job arrives once more."""
        world, history = self._world, self._history[job_id]
        for number, sender, receiver, message in world.rng.sample(history, min(4, len(history))):
            if not (_introduces(message) and job_id in world.machines[receiver].store.removed):
                self._flying.append((world.clock + world.rng.uniform(0, 12), number, sender, receiver, message))

    def deliver(self, machine):
        flying, self._flying = self._flying, []
        for flight in flying:
            at, number, sender, receiver, message = flight
            if receiver != machine.party or at > self._world.clock:
                self._flying.append(flight)
            elif machine.server:
                if number < self._newest.get((sender, receiver, message.job_id), 0):
                    self._world.note("fault", "reordered_message", f"{sender} to {receiver}, {message.stamp}")
                else:
                    self._newest[sender, receiver, message.job_id] = number
                machine.server.news[message.job_id, sender] = message


def _introduces(message):
    return message.op == "snapshot" and message.introduces
