"""The ledgers of runs that have closed. They outlive their jobs."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from fedflow.spec.ledger import Ledger
from fedflow.spec.module import TableName
from fedflow.store import lineage
from fedflow.store.database import Database
from fedflow.store.schema import LedgerRow, LineageRow

_LEDGER = TypeAdapter(Ledger)


@dataclass(frozen=True)
class Search:
    job_id: str | None = None
    party: int | None = None  # the link's peer, or the far end of a relayed letter
    table: TableName | None = None


def put(db: Database, ledger: Ledger) -> None:
    parties = {ledger.peer}.union(*(entry.parties for entry in ledger.entries if entry.flow.sealed))
    record = json.dumps({"parties": "".join(map(_mark, sorted(parties))), **_LEDGER.dump_python(ledger, mode="json")})
    row = LedgerRow.insert(job_id=ledger.job_id, run=ledger.run, party=ledger.peer, record=record)
    with db.writing():
        db.change(row.on_conflict_replace())


def of_job(db: Database, job_id: str) -> list[Ledger]:
    return _load(db, LedgerRow.select(LedgerRow.record).where(LedgerRow.job_id == job_id))


def find(db: Database, search: Search, without: Collection[str], offset: int, limit: int) -> tuple[list[Ledger], int]:
    """A page, newest job first, and how many there are in all. `without` are jobs to leave out."""
    query = LedgerRow.select(LedgerRow.record)
    if without:
        query = query.where(LedgerRow.job_id.not_in(list(without)))
    if search.job_id is not None:
        query = query.where(LedgerRow.job_id == search.job_id)
    if search.party is not None:
        query = query.where(LedgerRow.record.contains(_mark(search.party)))
    if search.table is not None:
        names = lineage.with_saved_tables(db, search.table)
        joined = LineageRow.namespace.concat("/").concat(LineageRow.name)  # neither can hold a slash
        named = LineageRow.name.in_([table.name for table in names]), joined.in_(["/".join(table) for table in names])
        drew = LineageRow.select(LineageRow.job_id).where(*named)
        query = query.where(LedgerRow.job_id.in_(drew))
    ordered = query.order_by(LedgerRow.job_id.desc(), LedgerRow.run.desc(), LedgerRow.party)
    return _load(db, ordered.offset(offset).limit(limit)) if limit else [], db.count(query)


def _load(db: Database, query: Any) -> list[Ledger]:
    return [_LEDGER.validate_json(row["record"]) for row in db.rows(query)]


def _mark(party: int) -> str:
    return f"<party {party}>"
