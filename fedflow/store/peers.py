"""The cards of the sites that this one is paired with."""

import json
from typing import Any

from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import AuditRow, PeerRow


def put(db: Database, party: int, card: str, now: float) -> None:
    with db.writing():
        db.change(PeerRow.insert(party=party, card=card, added=now).on_conflict_replace())


def remove(db: Database, party: int) -> None:
    with db.writing():
        db.change(PeerRow.delete().where(PeerRow.party == party))


def newest_entry(db: Database, action: str) -> dict[str, Any] | None:
    """Of the audit log, which says which keys are this site's own."""
    row = db.row(AuditRow.select(AuditRow.entry).where(AuditRow.action == action).order_by(AuditRow.number.desc()))
    return json.loads(row["entry"]) if row else None


def cards(db: Database) -> dict[int, str]:
    return {row["party"]: row["card"] for row in db.rows(_all())}


@prepared
def _all() -> Any:
    return PeerRow.select().order_by(PeerRow.party)
