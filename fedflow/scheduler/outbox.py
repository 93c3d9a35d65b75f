"""Choose which snapshots and reports to send: each when it changes, and again now and then in case it was lost."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from fedflow.scheduler import telling
from fedflow.scheduler.protocol import Report, Snapshot
from fedflow.spec.job import Job

RESEND_SECONDS = 2.0


class _Sent(NamedTuple):
    content: Snapshot | Report
    revision: int
    at: float


class Outbox:
    """Forgetting everything, as a restart does, only causes repeats."""

    def __init__(self, epoch: int) -> None:
        self._epoch = epoch
        self._sent: dict[tuple[str, int], _Sent] = {}
        self._contents: dict[str, tuple[int, dict[int, Snapshot | Report]]] = {}

    def due(
        self, jobs: Iterable[Job], reconnected: Collection[int], clock: float
    ) -> Iterator[tuple[int, Job, Snapshot | Report]]:
        earlier, self._sent = self._sent, {}
        contents, self._contents = self._contents, {}
        for job in jobs:
            known = contents.get(job.id)
            self._contents[job.id] = (
                known if known and known[0] == job.version else (job.version, telling.outgoing(job))
            )
            unchanged: dict[tuple[int, int], bool] = {}  # many sites share a snapshot, which is compared once
            for party, content in self._contents[job.id][1].items():
                sent = earlier.get((job.id, party))
                if sent and (pair := (id(sent.content), id(content))) not in unchanged:
                    unchanged[pair] = sent.content is content or sent.content == content
                if sent is None or not unchanged[id(sent.content), id(content)]:
                    sent = _Sent(content, job.version, clock)
                elif party in reconnected or clock - sent.at >= RESEND_SECONDS:
                    # A repeat keeps its revision, so that it costs the receiver no write.
                    sent = _Sent(content, sent.revision, clock)
                else:
                    self._sent[job.id, party] = _Sent(content, sent.revision, sent.at)
                    continue
                self._sent[job.id, party] = sent
                yield party, job, content.model_copy(update={"stamp": (self._epoch, sent.revision)})
