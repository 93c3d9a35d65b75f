"""The thread that talks to an engine, so that a slow or absent one never holds up a tick."""

import logging
import threading
import time
from dataclasses import dataclass

from fedflow.executors.engine import Engine, Entry, Order, Rejected
from fedflow.spec.errors import Unavailable

log = logging.getLogger(__name__)
_LIVELIEST_FIRST = ("running", "queued", "ended")


@dataclass
class Case:
    """One order's progress. Others may set `cancel_at`; only the dispatcher's thread sets the rest."""

    name: str
    order: Order | None  # until the engine is known to have it; an adopted attempt has none
    doubtful: bool = False  # a submission got no answer, so it is repeated only after a survey that does not list it
    entry: Entry | None = None
    rejection: str | None = None
    over: bool = False
    cancel_at: float | None = None  # on the monotonic clock


class Dispatcher:
    def __init__(self, engine: Engine, interval: float) -> None:
        self.problem: str | None = None  # why the engine does not answer
        self._engine, self._interval = engine, interval
        self._cases: dict[str, Case] = {}
        self._woken, self._closed = threading.Event(), False
        self._surveyed = -interval
        threading.Thread(target=self._run, name="dispatcher", daemon=True).start()

    def follow(self, name: str, order: Order | None = None) -> Case:
        case = self._cases[name] = Case(name, order)
        self._woken.set()
        return case

    def close(self) -> None:
        self._closed = True
        self._woken.set()

    def _run(self) -> None:
        while not self._closed:
            self._woken.clear()
            try:
                self._round()
            except Exception as error:  # attempts run on meanwhile, and the next round starts afresh
                if str(error) != self.problem:
                    log.warning("%s: %s", self._engine.title, error, exc_info=not isinstance(error, Unavailable))
                self.problem = str(error)
                time.sleep(self._interval)
            self._woken.wait(self._interval)
        self._engine.close()

    def _round(self) -> None:
        cases = list(self._cases.copy().values())
        if self.problem is None:
            for case in cases:
                if case.order and not case.doubtful and case.cancel_at is None:
                    self._submit(case, case.order)
        if cases and time.monotonic() - self._surveyed >= self._interval:
            self._survey([case for case in cases if not case.over])

    def _submit(self, case: Case, order: Order) -> None:
        case.doubtful = True
        try:
            self._engine.submit(order)
        except Rejected as error:
            case.rejection = str(error)
            self._end(case)
        case.order = None

    def _survey(self, cases: list[Case]) -> None:
        entries = self._engine.survey([case.name for case in cases]) if cases else []
        self._surveyed, self.problem = time.monotonic(), None
        # A submission that the engine took up late can leave two under one name. Only one can claim the attempt.
        entries.sort(key=lambda entry: _LIVELIEST_FIRST.index(entry.state), reverse=True)
        liveliest = {entry.name: entry for entry in entries}
        for case in cases:
            case.entry = liveliest.get(case.name)
            if case.entry is None and case.order and case.cancel_at is None:
                case.doubtful = False
                self._woken.set()
            elif case.entry is None or case.entry.state == "ended":
                self._end(case)
            else:
                case.order = None
        due = {case.name for case in cases if case.cancel_at is not None and case.cancel_at <= self._surveyed}
        if unwanted := [entry for entry in entries if entry.name in due and entry.state != "ended"]:
            self._engine.cancel(unwanted)

    def _end(self, case: Case) -> None:
        case.over = True
        self._cases.pop(case.name, None)
