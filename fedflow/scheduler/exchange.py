"""The scheduler's side of the links: take in snapshots and reports, and send this site's own."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any

from pydantic import ValidationError

from fedflow.home import Home
from fedflow.scheduler import hearing, telling
from fedflow.scheduler.enrol import enrol, enrol_again
from fedflow.scheduler.outbox import RESEND_SECONDS, Outbox
from fedflow.scheduler.protocol import Report, Snapshot
from fedflow.spec import limits
from fedflow.spec.errors import Unavailable
from fedflow.spec.job import Documents, Job
from fedflow.spec.module import Module
from fedflow.spec.views import conf_for_party
from fedflow.store import audit, job_folders, jobs
from fedflow.store.database import Database
from fedflow.store.settings import Settings

log = logging.getLogger(__name__)
RENEWAL_SECONDS = 15.0
News = dict[tuple[str, int], Snapshot | Report]  # by job and sender


class Exchange:
    def __init__(
        self,
        db: Database,
        home: Home,
        settings: Settings,
        modules: Mapping[str, Module],
        epoch: int,
        send: Callable[[int, dict[str, Any]], None],
    ) -> None:
        self._db, self._home, self._settings, self._modules, self._send = db, home, settings, modules, send
        self._party = settings.party_id
        self._outbox = Outbox(epoch)
        self._lock = threading.Lock()
        self._news: News = {}
        self._reconnected: set[int] = set()
        self._renewed: dict[str, float] = {}
        self._up_since: dict[int, float] = {}

    def receive(self, party: int, header: dict[str, Any]) -> None:
        """Called from the links' thread."""
        try:
            message = (Snapshot if header["op"] == "snapshot" else Report).model_validate(header)
        except ValidationError as error:
            log.warning("Party %s sent a malformed %s: %s", party, header["op"], error.errors()[0]["msg"])
            return
        with self._lock:
            self._news[message.job_id, party] = message

    def reconnected(self, party: int) -> None:
        """Called from the links' thread."""
        with self._lock:
            self._reconnected.add(party)

    def peek(self) -> News:
        with self._lock:
            return dict(self._news)

    def settle(self, news: News) -> None:
        """Drop what a tick has stored, keeping whatever arrived meanwhile."""
        with self._lock:
            self._news = {key: message for key, message in self._news.items() if news.get(key) is not message}

    def enrol_new(self, news: News, known: dict[str, Job], now: float) -> None:
        """Put in `known` the jobs and reruns that peers have just introduced, and refuse those that cannot be taken."""
        for (job_id, party), snapshot in news.items():
            if not isinstance(snapshot, Snapshot) or self._party is None:
                continue
            job = known.get(job_id)
            if job is None or (job.coordinator == party and snapshot.run > job.status.run):
                job = self._enrol(party, snapshot, job, now)
            if job is not None and job.coordinator == party and snapshot.run >= job.status.run:
                known[job_id] = job
            else:
                self._send(party, telling.refusal(job_id, snapshot.run, self._party).model_dump(mode="json"))

    def apply(self, news: News, current: dict[str, Job], now: float) -> None:
        for (job_id, party), message in news.items():
            job = current.get(job_id)
            if isinstance(message, Report) and (answer := telling.disowning(job, party, message)):
                self._send(party, answer.model_dump(mode="json"))
            elif job and isinstance(message, Report):
                current[job_id] = hearing.take_report(job, party, message, now)
            elif job and isinstance(message, Snapshot) and job.coordinator == party:
                current[job_id] = hearing.take_snapshot(job, message, now)
                self._renewed[job_id] = time.monotonic()

    def unrenewed(self, current: Iterable[Job]) -> frozenset[str]:
        clock = time.monotonic()
        self._renewed = {job.id: self._renewed.get(job.id, clock) for job in current if not job.coordinating}
        return frozenset(job_id for job_id, at in self._renewed.items() if clock - at > RENEWAL_SECONDS)

    def returning(self, reachable: frozenset[int], unrenewed: Iterable[Job]) -> frozenset[int]:
        """Coordinators whose link is just back, and whose snapshots are on their way.

        Were they taken as reachable, their running jobs would give way to queued ones a moment before being renewed.
        """
        clock = time.monotonic()
        self._up_since = {party: self._up_since.get(party, clock) for party in reachable}
        just_back = {party for party, since in self._up_since.items() if clock - since < RESEND_SECONDS}
        return frozenset(job.coordinator for job in unrenewed if job.running_here and job.coordinator in just_back)

    def tell(self, current: Iterable[Job], reachable: frozenset[int], now: float) -> None:
        with self._lock:
            reconnected, self._reconnected = self._reconnected, set()
        documents = cache(partial(jobs.documents, self._db))  # read once, for all the sites that are told of a job
        for party, job, message in self._outbox.due(current, reconnected, time.monotonic()):
            if party not in reachable:
                continue
            if isinstance(message, Snapshot) and message.introduces:
                remaining = max(0.0, job.status.deadline - (job.status.paused or now))
                own = _documents_for(documents(job.id), job, party)
                message = message.model_copy(update={"documents": own, "remaining_seconds": remaining})
            self._send(party, message.model_dump(mode="json"))

    def _enrol(self, party: int, snapshot: Snapshot, ended: Job | None, now: float) -> Job | None:
        """Whatever is wrong with one peer's job must not stop the others, so it only ever leads to a refusal."""
        try:
            # Written and read once, because a job that could be stored but not loaded would fail every tick.
            documents = Documents.model_validate_json(Documents.model_validate(snapshot.documents).model_dump_json())
            if excess := limits.document_excess(documents.conf, documents.dsl, documents.pipeline_dsl):
                raise ValueError(excess)
            plan = documents.plan
            if plan.initiator.party != party or self._party not in plan.parties:
                raise ValueError("that party is not its initiator, or this site is not in it")
            job = hearing.introduce(ended, plan, snapshot, self._party, now)
            with self._db.writing():
                if ended:
                    job = enrol_again(self._db, self._home, self._settings, ended, job, documents, self._modules)
                else:
                    job = enrol(self._db, self._home, self._settings, job, documents, self._modules)
                audit.record_job(self._db, job, now)
        except (Unavailable, jobs.Stale):
            raise
        except Exception as error:  # noqa: BLE001 - see above
            log.warning("Refused job %s of party %s: %.300r", snapshot.job_id, party, str(error))
            return None
        job_folders.write_if_possible(self._db, self._home, job, documents)
        return job


def _documents_for(documents: Documents, job: Job, party: int) -> dict[str, Any]:
    own = {"plan": job.plan.for_party(party), "conf": conf_for_party(documents.conf, job.plan, party)}
    return documents.model_copy(update=own).model_dump(mode="json")
