"""The cards of the sites that this one is paired with."""

from fedflow.store.database import Database
from fedflow.store.schema import PeerRow


def put(db: Database, party: int, card: str, now: float) -> None:
    with db.writing():
        db.change(PeerRow.insert(party=party, card=card, added=now).on_conflict_replace())


def cards(db: Database) -> dict[int, str]:
    return {row["party"]: row["card"] for row in db.rows(PeerRow.select().order_by(PeerRow.party))}
