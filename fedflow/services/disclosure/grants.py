"""Grant tables to other parties, and take grants back."""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from fedflow.services.site import Site
from fedflow.spec.causes import Cause
from fedflow.spec.errors import Conflict, Invalid, NotFound, Remark
from fedflow.spec.findings import show
from fedflow.spec.grants import LATEST, Grant
from fedflow.spec.ids import table_name_problem
from fedflow.spec.job import Job, halt
from fedflow.spec.module import TableName
from fedflow.spec.states import State
from fedflow.store import audit, grants, jobs, peers, tables


@dataclass(frozen=True)
class Terms:
    party: int
    namespace: str
    name: str | None = None
    columns: Sequence[str] | None = None  # None: those that are there now
    modules: Sequence[str] | None = None
    job_type: Literal["train", "predict"] | None = None
    expires: float | None = None
    max_jobs: int | None = None


def add(site: Site, terms: Terms) -> Grant:
    if site.settings.standalone:
        raise Conflict("A standalone site plays every party, so it has nobody to grant a table to.")
    with site.db.writing():
        now = time.time()
        if faults := list(_faults(site, terms, now)):
            raise Invalid("That cannot be granted.", faults)
        grant = Grant(
            id=secrets.token_hex(4),
            party=terms.party,
            namespace=terms.namespace,
            name=terms.name,
            columns=_columns(site, terms),
            modules=None if terms.modules is None else tuple(dict.fromkeys(terms.modules)),
            job_type=terms.job_type,
            expires=terms.expires,
            max_jobs=terms.max_jobs,
            created=now,
        )
        while grants.find(site.db, grant.id):
            grant = grant.model_copy(update={"id": secrets.token_hex(4)})
        grants.put(site.db, grant)
        limits = grant.model_dump(mode="json", exclude={"id", "party", "created", "revoked"})
        audit.record(site.db, "grant.add", now, grant_id=grant.id, party_id=grant.party, **limits)
    site.wake()
    return grant


def revoke(site: Site, grant_id: str) -> tuple[Grant, list[str]]:
    """Gives the grant, and the jobs that were stopped. A second time it changes nothing."""
    with site.db.writing():
        now, grant = time.time(), grants.find(site.db, grant_id)
        if grant is None:
            raise NotFound(f"There is no grant {show(grant_id)} at this site. `fedflow table grants` lists them.")
        if grant.revoked is not None:
            return grant, []
        grant = grants.revoke(site.db, grant, now)
        audit.record(site.db, "grant.revoke", now, grant_id=grant.id, party_id=grant.party)
        stopped = stop_lapsed(site, now, grant.id)
    site.wake()
    return grant, stopped


def lapsed(site: Site, now: float) -> Iterator[tuple[Job, Grant]]:
    """The jobs that still go on, on a grant that has expired or been revoked."""
    uses = [(job_id, run, grant) for job_id, run, grant in grants.in_use(site.db) if grant.lapse(now)]
    found = jobs.load(site.db, {job_id for job_id, *_ in uses})
    for job_id, run, grant in uses:
        if (job := found.get(job_id)) and job.status.run == run and job.status.outcome is None:
            yield job, grant


def stop_lapsed(site: Site, now: float, only: str | None = None) -> list[str]:
    """Call it in a transaction, and wake the scheduler after that."""
    due = {job.id: (job, grant) for job, grant in lapsed(site, now) if only in (None, grant.id)}
    for job, grant in due.values():
        cause = Cause("revoked", job.own_party, detail=f"grant {grant.id} of {grant.subject} {grant.lapse(now)}")
        jobs.save(site.db, job, halt(job, State.CANCELED, cause, force=True), now)
        audit.record(site.db, "grant.lapse", now, grant_id=grant.id, job_id=job.id, party_id=grant.party)
    return sorted(due)


def _faults(site: Site, terms: Terms, now: float) -> Iterator[Remark]:
    if terms.party not in peers.cards(site.db):
        yield Remark("party_id", f"this site is not paired with party {terms.party}; see `fedflow party add`")
    for part, text in (("namespace", terms.namespace), ("name", terms.name)):
        if text is not None and (problem := table_name_problem(text)):
            yield Remark(part, problem)
    for module in terms.modules or ():
        if module not in site.modules:
            yield Remark("modules", f"this site has no module {show(module)}; it has {', '.join(sorted(site.modules))}")
    if terms.expires is not None and not now < terms.expires <= LATEST:
        yield Remark("expires_at", "must be in the future, and before the year 3000")


def _columns(site: Site, terms: Terms) -> tuple[str, ...]:
    if terms.name is None:
        present = [v for v in tables.listing(site.db, 0, 2**31)[0] if v.table.namespace == terms.namespace]
    else:
        present = list(filter(None, [tables.current(site.db, TableName(terms.namespace, terms.name))]))
    known = tuple(dict.fromkeys(name for version in present for name, _ in version.columns[1:]))
    if terms.columns is None:
        if not present:
            subject = f"in the namespace {terms.namespace}" if terms.name is None else f"{terms.namespace}.{terms.name}"
            raise Invalid(f"There is no table {subject} at this site. Upload it first, or name the columns to grant.")
        return known
    ids = {version.columns[0][0] for version in present}.difference(known)
    named = tuple(dict.fromkeys(name for name in terms.columns if name not in ids))
    # A namespace's later tables may have other columns, but in a table that is there an unknown one is a slip.
    if terms.name is not None and present and (unknown := set(named).difference(known)):
        faults = [Remark("columns", f"{present[0].table} has no column {show(name)}") for name in sorted(unknown)[:20]]
        raise Invalid("That cannot be granted.", faults)
    return named
