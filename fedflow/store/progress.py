"""How far each background duty has come, so that the next server goes on from there."""

import json

from fedflow.spec.plan import Json
from fedflow.store.database import Database
from fedflow.store.schema import ProgressRow


def read(db: Database, duty: str) -> Json | None:
    row = db.row(ProgressRow.select().where(ProgressRow.duty == duty))
    return dict(json.loads(row["record"])) if row else None


def write(db: Database, duty: str, record: Json) -> None:
    with db.writing():
        db.change(ProgressRow.insert(duty=duty, record=json.dumps(record)).on_conflict_replace())
