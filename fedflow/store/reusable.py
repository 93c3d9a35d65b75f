"""Where the outputs with a given fingerprint were last made or taken over."""

from typing import Any

from fedflow.spec.job import Origin
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import ReusableRow


def put(db: Database, fingerprint: str, origin: Origin) -> None:
    with db.writing():
        db.change(_replacement(fingerprint, origin.job_id, origin.attempt))


def find(db: Database, fingerprint: str) -> Origin | None:
    row = db.row(ReusableRow.select().where(ReusableRow.fingerprint == fingerprint))
    return Origin(row["job_id"], row["attempt"]) if row else None


@prepared
def _replacement(fingerprint: str, job_id: str, attempt: int) -> Any:
    return ReusableRow.insert(fingerprint=fingerprint, job_id=job_id, attempt=attempt).on_conflict_replace()
