"""A site's machine: its clock, its disk, its tasks and their letters. All of them outlive the server."""

import math
from collections import Counter

from fedflow.federation.letters import Letter
from fedflow.spec.attempt import Exit, Output, Score, Traffic
from fedflow.store.queue import Controls
from tests.simulation.store import Store
from tests.simulation.workload import SCORE

KIND = "message"
LONG_WAIT = 3.0
KEEPER_LATE = 2.0


class Machine:
    def __init__(self, world, party):
        rng = world.rng
        self.world, self.party = world, party
        self.slots, self.window = rng.choice([1, 2, 2, 3]), rng.choice([1, 2, 8])
        self.skew = 1.8e9 + rng.choice([0, rng.uniform(-5, 5), rng.uniform(-1e6, 1e6)])
        self.latest = 0.0  # that its clock showed before it was stepped
        self.boots = self.epoch = self.table_version = 0
        self.controls = Controls()
        self.accounts, self.told_states = {}, {}  # by job, for the invariants
        self.store = Store(self)
        self.server = None
        self.down_until = 0.0
        self.tasks = {}  # the live ones, by job, component, member and attempt
        self.exits, self.origins = {}, {}
        self.before_forwarding = None  # a fault that waits until a letter is about to leave
        self.letters = {}  # a dict for its order, which a set of strings would not keep between runs

    @property
    def now(self):
        return self.world.clock + self.skew

    def lets_in(self, job):
        mode = self.controls.mode
        return mode == "open" or (mode == "draining" and job.arrived <= self.controls.since)

    def launch(self, job, key, remaining):
        self.tasks[key] = Task(self, job, key, remaining)

    def poll(self, key):
        return None if key in self.tasks else self.exits.setdefault(key, Exit("lost"))

    def stop(self, key, force):
        if task := self.tasks.get(key):
            task.dies_at = min(task.dies_at, self.world.clock + (0 if force else self.world.rng.choice([0, 0, 5])))
            if force:
                self.world.note("transition", "task killed by force", key)

    def suspend(self, key):
        if task := self.tasks.get(key):
            task.suspending = True

    def end(self, key, exit):
        del self.tasks[key]
        self.exits[key] = exit
        self.world.trace(f"task {key} exits with {exit.code}")

    def run(self):
        for key, task in list(self.tasks.items()):
            if exit := task.run():
                self.end(key, exit)
        if self.before_forwarding and any(letter.receiver.party != self.party for letter in self.letters):
            fault, self.before_forwarding = self.before_forwarding, None
            fault()
        for letter in list(self.letters) if self.server else ():
            onward = self.server.routes[letter.job_id].course(letter).onward
            if self.party in onward:
                peer = self.world.machines[onward[self.party]]
                if peer.server and self.world.network.carries(self.party, peer.party):
                    peer.post(letter)
                    del self.letters[letter]

    def post(self, letter):
        route = self.server.routes.get(letter.job_id)
        if route and route.is_open(letter.component, letter.attempt):
            self.letters[letter] = None

    def sweep(self):
        letters, self.letters = self.letters, {}
        for letter in letters:
            self.post(letter)


class Task:
    def __init__(self, machine, job, key, remaining):
        self._machine, self._key, self.run_number = machine, key, job.status.run
        component, script = job.plan.component(key.component), machine.world.order(job).scripts[key[1:3]]
        absent = set(component.runners) - set(job.runners(component))
        self._script = [line for line in script if not absent.intersection(line)]
        # A component with no input passes a table on as it is.
        table = None if job.plan.component(key.component).inputs else machine.store.pinned[job.id].get(key[1:3])
        self._output = Output("data", "table", f"table {table.id}" if table else str(key))
        self._sent = Counter()
        self._since = machine.world.clock
        self.dies_at = machine.world.clock + remaining + KEEPER_LATE
        self._times_out = machine.world.clock + (job.plan.component(key.component).policy.timeout or math.inf)
        self.long_wait, self.suspending = None, False

    def run(self):
        """Go as far as the time and the letters allow. Gives the exit, if that is reached."""
        clock = self._machine.world.clock
        if clock >= self.dies_at:
            return Exit("lost")
        if clock >= self._times_out:
            return Exit("task_timeout")
        while self._script:
            op, *arguments = self._script[0]
            if (done := getattr(self, f"_{op}")(*arguments)) is not True:
                return done or None
            self._script.pop(0)
            self._since, self.long_wait = clock, None
        return Exit(outputs=(self._output,), traffic=self._traffic(None), scores=(Score("auc", "", "train", SCORE),))

    def _fail(self, code, attempts):
        return self._key.attempt >= attempts or Exit(code)

    def _checkpoint(self):
        return not self.suspending or Exit("suspended", traffic=self._traffic(None))

    def _work(self, seconds):
        return self._machine.world.clock - self._since >= seconds

    def _send(self, receiver, sequence):
        if self._machine.server is None:
            return False
        job_id, component, member, number = self._key
        self._machine.post(Letter(job_id, component, number, member, receiver, KIND, sequence))
        self._sent[receiver] += 1
        return True

    def _receive(self, sender, sequence):
        job_id, component, member, number = self._key
        letter = Letter(job_id, component, number, sender, member, KIND, sequence)
        if self._machine.server and letter in self._machine.letters:
            del self._machine.letters[letter]
            return True
        if self.long_wait is None and self._work(LONG_WAIT):
            self.long_wait = self._traffic((sender, KIND, sequence))
        return False

    def _traffic(self, awaits):
        return Traffic(tuple((receiver, KIND, count) for receiver, count in self._sent.items()), awaits)
