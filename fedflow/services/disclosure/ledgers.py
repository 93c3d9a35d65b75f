"""Read what crossed this site's boundary, and close the ledgers of runs that are over."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fedflow.services.running import references
from fedflow.services.site import Site
from fedflow.spec import ledger as sums
from fedflow.spec.errors import NotFound
from fedflow.spec.ids import JOB_ID
from fedflow.spec.ledger import Crossing, Ledger
from fedflow.store import audit, jobs, journals, ledgers, lineage
from fedflow.store.journals import Run
from fedflow.store.ledgers import Search

_QUIET_SECONDS = 3.0  # the last snapshots and reports cross just after a job has closed


def resolve(site: Site, reference: str) -> str:
    """A job's id. One that has been removed is known only by its whole id."""
    try:
        return references.resolve(site, reference)
    except NotFound:
        unfolded = {job_id for job_id, _ in journals.listed(site.home.journals)}
        if re.fullmatch(JOB_ID, reference) and (reference in unfolded or ledgers.of_job(site.db, reference)):
            return reference
        raise


def find(site: Site, search: Search, offset: int, limit: int) -> tuple[list[Ledger], int]:
    """A page, and how many there are in all. Jobs with an open ledger come first, then the newest."""
    while True:
        with suppress(FileNotFoundError):  # a journal was folded meanwhile
            current, their_jobs = _current(site, search)
            break
    page = current[offset : offset + limit]
    closed, count = ledgers.find(site.db, search, their_jobs, max(0, offset - len(current)), limit - len(page))
    return [_concerning(ledger, search.party) for ledger in [*page, *closed]], len(current) + count


def close_due(site: Site, epoch: int, now: float) -> None:
    """Should a message cross later still, it starts a journal that is added in the same way."""
    found = journals.listed(site.home.journals)
    quiet = [run for run, paths in found.items() if all(abs(now - p.stat().st_mtime) > _QUIET_SECONDS for p in paths)]
    known = jobs.load(site.db, {job_id for job_id, _ in quiet})
    for run in quiet:
        job = known.get(run[0])
        if job is None or job.status.run != run[1] or job.status.phase == "closed":
            _close(site, epoch, run, [journals.set_aside(path) for path in found[run]], now)


def _close(site: Site, epoch: int, run: Run, paths: list[Path], now: float) -> None:
    stored = ledgers.of_job(site.db, run[0])
    changed = list(_with_journals(site, stored, run, paths))  # first, so that no writer waits for a long journal
    with site.fenced(epoch):
        for ledger in changed:
            ledgers.put(site.db, ledger)
            entries = [
                {**entry.flow._asdict(), "messages": entry.messages, "bytes": entry.size, "digest": entry.digest}
                for entry in ledger.entries
            ]
            audit.record(site.db, "ledger.close", now, job_id=run[0], run=run[1], party_id=ledger.peer, entries=entries)
    for path in paths:
        path.unlink()


def _current(site: Site, search: Search) -> tuple[list[Ledger], set[str]]:
    """The ledgers of the jobs that still have a journal, and those jobs."""
    found = {run: paths for run, paths in journals.listed(site.home.journals).items() if _fits(site, run[0], search)}
    stored = {job_id: ledgers.of_job(site.db, job_id) for job_id, _ in found}
    every = {(each.job_id, each.run, each.peer): each for group in stored.values() for each in group}
    for run, paths in found.items():
        for ledger in _with_journals(site, stored[run[0]], run, paths):
            every[*run, ledger.peer] = replace(ledger, closed=False)
    fitting = [ledger for ledger in every.values() if _concerning(ledger, search.party).entries]
    return sorted(fitting, key=lambda each: (each.job_id, each.run, -each.peer), reverse=True), set(stored)


def _fits(site: Site, job_id: str, search: Search) -> bool:
    if search.job_id not in (None, job_id) or search.table is None:
        return search.job_id in (None, job_id)
    return not lineage.with_saved_tables(site.db, search.table).isdisjoint(lineage.of_job(site.db, job_id))


def _with_journals(site: Site, stored: list[Ledger], run: Run, paths: list[Path]) -> Iterator[Ledger]:
    """The run's ledgers that these journals add to."""
    earlier = {ledger.peer: ledger for ledger in stored if ledger.run == run[1]}
    fresh = [path for path in paths if not any(path.suffix in ledger.journals for ledger in earlier.values())]
    crossings: defaultdict[int, list[Crossing]] = defaultdict(list)
    for path in fresh:
        for crossing in journals.read(path):
            crossings[crossing.peer].append(crossing)
    job = jobs.find(site.db, run[0])
    for peer, found in crossings.items():
        ledger = sums.add(earlier.get(peer) or Ledger(*run, peer), found, site.modules, job.plan if job else None)
        yield replace(ledger, journals=(*ledger.journals, *(path.suffix for path in fresh)))


def _concerning(ledger: Ledger, party: int | None) -> Ledger:
    if party in (None, ledger.peer):
        return ledger
    return replace(ledger, entries=tuple(e for e in ledger.entries if e.flow.sealed and party in e.parties))
