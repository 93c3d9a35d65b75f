"""One seed's run: a storm of actions and faults, a spell with one site away, and then peace."""

import math
import random
from collections import Counter

from tests.simulation import events, invariants
from tests.simulation.machine import Machine
from tests.simulation.network import Network
from tests.simulation.server import Server

PATIENCE = 1500.0  # seconds for the jobs to end; far less than the default timeout, so that a hang shows


class World:
    def __init__(self, seed, tracing=False):
        self.rng, self._tracing = random.Random(seed), tracing
        self.clock = 0.0  # the true time, and every site's monotonic clock
        self.counts = Counter()
        self.orders = {}
        self.network = Network(self)
        self.machines = {party: Machine(self, party) for party in range(1, self.rng.choice([2, 2, 3, 3, 4, 5]) + 1)}

    def run(self):
        self._storm()
        self._calm()
        if self.rng.random() < 0.4:
            self._absence()
        self._run_until(self._is_quiet)
        invariants.check_healed(self)

    def note(self, kind, name, detail=""):
        self.counts[kind, name] += 1
        self.trace(f"{name}: {detail}")

    def trace(self, text):
        if self._tracing:
            print(f"{self.clock:7.1f} {text}")

    def _storm(self):
        rng = self.rng
        self.network.mishaps, self.network.mishap_rate = events.MISHAPS, rng.choice([0, 0.1, 0.3])
        # Some seeds have only a few kinds of fault, and so many of them that rare combinations come up.
        faults = {fault: weight for fault, weight in events.FAULTS.items() if rng.random() < 0.6} or events.FAULTS
        fault_rate, end = rng.choice([0.1, 0.25, 0.5]), rng.uniform(8, 45)
        for _ in range(rng.randint(2, 3)):
            self._happen("action", {events.submit: 1})
        while self.clock < end:
            if rng.random() < 0.08:
                self._happen("action", events.ACTIONS)
            if rng.random() < fault_rate:
                self._happen("fault", faults)
            self._turn()

    def _calm(self):
        """Outages run their course, and no new one begins."""
        self.network.mishap_rate = 0
        for machine in self.machines.values():
            machine.before_forwarding = None
            if machine.server:
                machine.server.crash_before = None

    def _absence(self):
        self._happen("fault", events.ABSENCES)
        self._happen("action", {events.submit: 1})
        down = {party for party, machine in self.machines.items() if machine.down_until == math.inf}
        cut = {link for link, cut in self.network.cuts.items() if cut.until == math.inf}

        def is_delayed(job):
            apart = any(party in down or (job.coordinator, party) in cut for party in job.plan.parties)
            return not (apart or job.status.state.ended)

        self._run_until(lambda: not any(map(is_delayed, self._jobs())))
        delayed = [job.id for job in self._jobs() if is_delayed(job)]
        invariants.require(not delayed, "a site that is away delays only its own jobs", delayed)
        self.network.cuts.clear()
        for party in down:
            self.machines[party].down_until = self.clock

    def _jobs(self):
        return (job for machine in self.machines.values() for job in machine.store.jobs.values())

    def _happen(self, kind, weights):
        [event] = self.rng.choices(list(weights), list(weights.values()))
        machine = self.rng.choice(list(self.machines.values()))
        if event(self, machine) is not False:
            self.note(kind, event.__name__, f"site {machine.party}")

    def _run_until(self, done):
        give_up = self.clock + PATIENCE
        while not done() and self.clock < give_up:
            self._turn()

    def _is_quiet(self):
        return self.network.is_empty and all(job.status.phase == "closed" for job in self._jobs())

    def _turn(self):
        self.clock += self.rng.uniform(0.2, 2)
        for machine in self.rng.sample(list(self.machines.values()), len(self.machines)):
            self.network.deliver(machine)
            machine.run()
            starting = machine.server is None and machine.down_until <= self.clock
            if starting:
                machine.server = Server(machine)
            if machine.server and (starting or self.rng.random() < 0.9) and not machine.server.tick():
                self.note("fault", f"crash_before_{machine.server.crash_before}", f"site {machine.party}")
                events.crash_server(self, machine)
            invariants.check_machine(machine)
