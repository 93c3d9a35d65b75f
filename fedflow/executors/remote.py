"""Run attempts on the workers of an engine, which share the home's files."""

import hashlib
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fedflow.executors import environment, record, ticket
from fedflow.executors.dispatcher import Case, Dispatcher
from fedflow.executors.engine import Engine, Order
from fedflow.federation.worker_port import WorkerPort
from fedflow.home import AttemptKey, Home, publish
from fedflow.runtime.assignment import SCRATCH, Assignment
from fedflow.runtime.line import Pass
from fedflow.spec.attempt import Exit
from fedflow.spec.causes import printable
from fedflow.store.settings import Settings

OUTPUT = "worker.out"
_LEAVING_SECONDS = 15.0  # for a worker to leave by itself, and for its engine to say why it did
_REMEMBERED_SECONDS = 60.0  # a tick that could not store an exit polls again
_WORKERS_OWN_MB = 200  # the worker and the keeper, so that the keeper meets the task's limit before the engine does


@dataclass
class _Attempt:
    case: Case
    claimed: bool = False
    stopped: bool = False
    ended: float | None = None  # when its record first showed an exit
    exit: Exit | None = None


class RemoteExecutor:
    def __init__(self, home: Home, settings: Settings, engine: Engine) -> None:
        self.port = WorkerPort(home)
        self._home, self._settings, self._title = home, settings, engine.title
        self._dispatcher = Dispatcher(engine, settings.executor_poll_seconds)
        self._attempts: dict[AttemptKey, _Attempt] = {}

    def wait_until_ready(self) -> None:
        """A site starts without its engine: jobs then wait, and say why."""

    def launch(self, assignment: Assignment) -> None:
        key, settings, folder = assignment.key, self._settings, self._home.attempt(assignment.key)
        with publish(folder / ticket.ASSIGNMENT, durable=False) as file:
            file.write(assignment.model_dump_json().encode())
        with publish(self._home.log(key), durable=False):
            pass
        address, credential = settings.dialled_by_workers, self.port.credential(key)
        site = Pass(address=address, certificate=self.port.certificate, credential=credential)
        variables = environment.inherited(environment.FOR_MODULES)
        ticket.write(folder, ticket.Ticket(site=site, plugin_folder=settings.plugin_folder, variables=variables))
        place = str(self._home.root), str(folder.relative_to(self._home.root))
        command = (settings.python_of_workers, "-P", "-u", "-m", "fedflow.executors.worker", *place)
        memory = assignment.memory_mb and assignment.memory_mb + _WORKERS_OWN_MB
        order = Order(
            self._name(key), command, folder / OUTPUT, assignment.cores, memory, assignment.gpus, assignment.sharers
        )
        self._attempts[key] = _Attempt(self._dispatcher.follow(order.name, order))

    def poll(self, key: AttemptKey) -> Exit | None:
        attempt, folder = self._adopt(key), self._home.attempt(key)
        if attempt.exit is None and (exit := self._look(attempt, folder)):
            now = time.monotonic()
            attempt.exit, attempt.ended = exit, now
            attempt.case.cancel_at = now + (_LEAVING_SECONDS if attempt.claimed else 0)
            with suppress(OSError):
                (folder / ticket.NAME).unlink(missing_ok=True)
                if exit.code == "lost":  # a worker that its engine has given up for dead may only be cut off
                    (folder / ticket.KILL).touch()
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        return attempt.exit

    def pending(self, key: AttemptKey) -> str | None:
        attempt = self._attempts.get(key)
        return self._why(attempt.case) if attempt and not attempt.claimed and attempt.exit is None else None

    def is_live(self, key: AttemptKey) -> bool:
        return (attempt := self._attempts.get(key)) is not None and attempt.exit is None

    def stop(self, key: AttemptKey, *, force: bool) -> None:
        attempt, folder = self._adopt(key), self._home.attempt(key)
        attempt.stopped = True
        due = time.monotonic() + _LEAVING_SECONDS + (0 if force else self._settings.stop_grace_seconds)
        attempt.case.cancel_at = min(due, attempt.case.cancel_at or due)
        with suppress(OSError):  # on a full disk, the engine ends it
            record.revoke(folder)
            (folder / (ticket.KILL if force else ticket.STOP)).touch()

    def revive(self) -> None:
        for key, attempt in list(self._attempts.items()):
            if attempt.exit and attempt.ended and time.monotonic() - attempt.ended > _REMEMBERED_SECONDS:
                del self._attempts[key]

    def close(self) -> None:
        self._dispatcher.close()

    def _name(self, key: AttemptKey) -> str:
        """The certificate stands for the site, since two on one cluster can run the same job, even as one party."""
        digest = hashlib.sha256(f"{self.port.certificate}{self._home.attempt(key)}".encode()).hexdigest()
        return f"fedflow-{key.job_id}-{digest[:12]}"

    def _adopt(self, key: AttemptKey) -> _Attempt:
        if key not in self._attempts:
            self._attempts[key] = _Attempt(self._dispatcher.follow(self._name(key)))
        return self._attempts[key]

    def _look(self, attempt: _Attempt, folder: Path) -> Exit | None:
        over = attempt.case.over  # first: whatever the worker wrote before that is then in the record
        if over:
            record.revoke(folder)
        seen = record.read(folder)
        attempt.claimed = bool(seen and seen.pid)
        if seen and seen.exit:
            attempt.ended = attempt.ended or time.monotonic()
            unexplained = seen.exit.code == "lost" and not attempt.stopped
            if unexplained and over:
                return self._explain(attempt.case, seen.exit)
            return None if unexplained and time.monotonic() - attempt.ended < _LEAVING_SECONDS else seen.exit
        if attempt.claimed:
            return self._explain(attempt.case, Exit("lost", "the attempt's processes vanished")) if over else None
        if over and attempt.case.rejection:
            return Exit("not_started", f"{self._title} refused the attempt: {attempt.case.rejection}")
        if over and (entry := attempt.case.entry) and not attempt.stopped:
            said = ": ".join(filter(None, [entry.note, last_words(folder / OUTPUT)]))
            return Exit("not_started", f"{self._title} job {entry.id} ended before the attempt began: {said}")
        return Exit("lost", "the attempt was never started") if over or seen else None

    def _explain(self, case: Case, exit: Exit) -> Exit:
        if case.entry is None or not case.entry.note:
            return exit
        detail = f"{exit.detail} ({self._title} job {case.entry.id}: {case.entry.note})"
        return replace(exit, code=case.entry.code, detail=detail)

    def _why(self, case: Case) -> str:
        if problem := self._dispatcher.problem:
            return f"waits for {self._title}, which does not answer: {problem}"
        if (entry := case.entry) is None:
            return f"is being handed to {self._title}"
        if entry.state == "queued":
            return f"waits in {self._title}'s queue as job {entry.id}" + (f": {entry.note}" if entry.note else "")
        return f"is starting as {self._title} job {entry.id}"


def last_words(output: Path) -> str:
    """Of a command that an engine ran."""
    try:
        return printable(output.read_text(errors="replace").strip().rpartition("\n")[2][-400:])
    except OSError:
        return ""
