"""One seed's run: a storm of actions and faults, a spell with gates closed or one site away, and then peace."""

import math
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

from fedflow.spec.job import AFTER
from fedflow.spec.states import State
from tests.simulation import actions, events, invariants, store, workload
from tests.simulation.machine import Machine
from tests.simulation.network import Network
from tests.simulation.server import Server

PATIENCE = 1500.0  # seconds for the jobs to end; far less than the default timeout, so that a hang shows
# In place of the real figures, so that a short run sees a job age, and a task use up its restarts.
SHORTENED = {"fedflow.spec.job.PRIORITY_SECONDS": 10, "fedflow.scheduler.steps.MAX_RESTARTS": 3}
STARVED = 600.0  # seconds behind a stream of jobs


class World:
    def __init__(self, seed, tracing=False):
        self.rng, self._tracing = random.Random(seed), tracing
        self.clock = 0.0  # the true time, and every site's monotonic clock
        self.counts = Counter()
        self.orders = {}  # by job, one for each run
        self.succeeded = set()
        self.dropped = set()  # by job and party, in any run
        self.members = {}  # of each attempt of a component, as the first of its tasks saw them
        self.network = Network(self)
        self.machines = {
            party: Machine(self, party) for party in range(1, self.rng.choice([2, 2, 2, 2, 3, 3, 3, 4, 5]) + 1)
        }

    def run(self):
        with ExitStack() as stack:
            for name, value in (store.STAND_INS | SHORTENED).items():
                stack.enter_context(patch(name, value))
            self._round({actions.submit: 5, actions.submit_twins: 1})
            if self.rng.random() < 0.15:  # now there are jobs to run again, and outputs to take over
                self._round({actions.rerun: 3, actions.submit_reusing: 2, actions.submit_inheriting: 1})
            if self.rng.random() < 0.03:
                self._stream()
            if len(self.machines) > 2 and self.rng.random() < 0.06:
                self._dropout()

    def order(self, job):
        return self.orders[job.id][job.status.run]

    def copies(self, job_id):
        return {party: m.store.jobs[job_id] for party, m in self.machines.items() if job_id in m.store.jobs}

    def note(self, kind, name, detail=""):
        self.counts[kind, name] += 1
        self.trace(f"{name}: {detail}")

    def trace(self, text):
        if self._tracing:
            print(f"{self.clock:7.1f} {text}")

    def _round(self, opening):
        self._storm(opening)
        self._calm()
        if (spell := self.rng.random()) < 0.4:
            self._lull()
        self._open_gates()
        if spell > 0.65:
            self._absence()
        self._run_until(self._is_quiet)
        invariants.check_healed(self)

    def _storm(self, opening):
        rng = self.rng
        self.network.mishaps, self.network.mishap_rate = events.MISHAPS, rng.choice([0, 0.1, 0.3])
        # Some seeds have only a few kinds of fault, and so many of them that rare combinations come up.
        faults = {fault: weight for fault, weight in events.FAULTS.items() if rng.random() < 0.6} or events.FAULTS
        controls = {
            action: weight for action, weight in actions.CONTROLS.items() if rng.random() < 0.6
        } or actions.CONTROLS
        fault_rate, control_rate = rng.choice([0, 0.1, 0.25, 0.5]), rng.choice([0.1, 0.5, 0.9])
        end = self.clock + rng.uniform(6, 32)
        for machine in self.machines.values():
            if rng.random() < 0.3:
                actions.remove(self, machine)
        for kinds in [opening, actions.SUBMITS, actions.SUBMITS][: rng.choice([1, 2, 2, 3])]:
            self._happen("action", kinds)
        while self.clock < end:
            if rng.random() < 0.03:
                self._happen("action", actions.SUBMITS)
            if rng.random() < control_rate:
                self._happen("action", controls)
            if actions.rerun in controls and rng.random() < 0.12:  # soon, while the last run's messages are about
                self._happen("action", {actions.rerun: 1})
            if rng.random() < fault_rate:
                self._happen("fault", faults)
            self._turn()

    def _calm(self):
        """Outages run their course, and no new one begins."""
        self.network.mishap_rate = 0
        for machine in self.machines.values():
            machine.before_forwarding = None
            machine.skew += max(0.0, machine.latest - machine.now)  # or a retry would wait an hour longer
            if machine.server:
                machine.server.crash_before = None

    def _lull(self):
        """Nobody opens a gate or a queue. What is behind one comes to rest, and all else ends."""

        def restless(job):
            copies = [copy for copy in self.copies(job.id).values() if copy.status.run == job.status.run]
            if job.status.state.ended:
                return None
            if job.gates:
                if any(copy.status.reservation.held or copy.status.slots for copy in copies):
                    return "a job behind a gate holds no slot"
                shown = not job.status.started or all(copy.status.state is State.SUSPENDED for copy in copies)
                return None if shown else "every site shows a suspension"
            by_party = {copy.party: copy for copy in copies}
            sites = [(self.machines[party], by_party.get(party)) for party in job.plan.parties]
            if all(site.lets_in(copy) if copy else site.controls.mode == "open" for site, copy in sites):
                return "a closed gate or queue delays only its own jobs"
            if job.status.state is State.RUNNING:
                return "a running job goes on in a paused queue"
            return "a job in a paused queue holds no slot" if any(copy.status.slots for copy in copies) else None

        self._run_until(lambda: not any(restless(job) for job in self._jobs() if job.coordinating))
        for job in self._jobs():
            broken = job.coordinating and restless(job)
            invariants.require(not broken, broken, job.id)

    def _open_gates(self):
        for orders in self.orders.values():
            for order in orders:
                order.tables_due.clear()
        for machine in self.machines.values():
            actions.open_queue(self, machine)
            while actions.resume(self, machine):
                pass

    def _stream(self):
        """One site is never without other jobs: its initiator's own, of a higher priority, or another party's."""
        rng = self.rng
        initiator, host = rng.sample(list(self.machines.values()), 2)
        rivals = rng.sample(list(self.machines.values()), rng.randint(1, 2))
        streams = {rival: [] for rival in rivals}
        starts, victim = self.clock + 10, None

        def is_served():
            nonlocal victim
            for rival, ids in streams.items():
                while sum(not rival.store.jobs[job_id].status.state.ended for job_id in ids) < 4:
                    other, priority = initiator if rival is host else host, 2 if rival is initiator else 100
                    ids.append(
                        actions.place(self, rival, workload.small_order(rival.party, other.party, priority=priority))
                    )
            if victim is None and self.clock >= starts:
                order = workload.small_order(initiator.party, host.party, cores=rng.choice([1, 4]))
                victim = actions.place(self, initiator, order)
            return victim and initiator.store.jobs[victim].status.started

        self._run_until(is_served, STARVED)
        invariants.require(is_served(), "no job starves", victim)
        for rival in rivals:
            self.note("action", "stream_of_higher_priority" if rival is initiator else "stream_of_another_party")

    def _dropout(self):
        """A host goes in mid-training, and stays away until the job has ended without it."""
        initiator, host = self.rng.sample(list(self.machines.values()), 2)
        order = workload.quorum_order(self.rng, initiator.party, list(self.machines))
        job_id = actions.place(self, initiator, replace(order.copy(), sound=order))
        self._run_until(lambda: any(key[:2] == (job_id, "c1") for key in host.tasks))
        events.site_down_for_long(self, host)
        self._run_until(lambda: initiator.store.jobs[job_id].status.state.ended)
        job = initiator.store.jobs[job_id]
        ended = (job.status.state, job.dropped) == (State.SUCCESS, {host.party})
        invariants.require(ended, "a job with a quorum ends without a lost host", job_id)
        self.note("action", "host_lost_for_long")
        host.down_until = self.clock
        self._run_until(self._is_quiet)
        actions.rerun(self, initiator)
        self._run_until(self._is_quiet)
        invariants.check_healed(self)

    def _absence(self):
        self._happen("fault", events.ABSENCES)
        self._happen("action", {actions.submit: 1})
        down = {party for party, machine in self.machines.items() if machine.down_until == math.inf}
        cut = {link for link, cut in self.network.cuts.items() if cut.until == math.inf}

        def is_delayed(job):
            apart = any(party in down or (job.coordinator, party) in cut for party in job.plan.parties)
            return not (apart or job.status.state.ended or AFTER in job.gates)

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
        for machine in self.rng.sample(list(self.machines.values()), len(self.machines) if kind == "action" else 1):
            if event(self, machine) is not False:
                self.note(kind, event.__name__, f"site {machine.party}")
                return

    def _run_until(self, done, patience=PATIENCE):
        give_up = self.clock + patience
        while not done() and self.clock < give_up:
            self._turn(longest=5)  # only to save time

    def _is_quiet(self):
        return self.network.is_empty and all(job.status.phase == "closed" for job in self._jobs())

    def _turn(self, longest=2):
        self.clock += self.rng.uniform(0.2, longest)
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
