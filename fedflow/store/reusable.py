"""Where the outputs with a given fingerprint were last made or taken over."""

from fedflow.spec.job import Origin
from fedflow.store.database import Database
from fedflow.store.schema import ReusableRow


def put(db: Database, fingerprint: str, origin: Origin) -> None:
    row = ReusableRow.insert(fingerprint=fingerprint, job_id=origin.job_id, attempt=origin.attempt)
    with db.writing():
        db.change(row.on_conflict_replace())


def find(db: Database, fingerprint: str) -> Origin | None:
    row = db.row(ReusableRow.select().where(ReusableRow.fingerprint == fingerprint))
    return Origin(row["job_id"], row["attempt"]) if row else None
