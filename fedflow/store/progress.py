"""How far each background duty has come, so that the next server goes on from there."""

import json
from typing import Any

from fedflow.spec.plan import Json
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import ProgressRow


def read(db: Database, duty: str) -> Json | None:
    rows = db.rows(_of(duty))
    return dict(json.loads(rows[0]["record"])) if rows else None


def write(db: Database, duty: str, record: Json) -> None:
    with db.writing():
        db.change(ProgressRow.insert(duty=duty, record=json.dumps(record)).on_conflict_replace())


@prepared
def _of(duty: str) -> Any:
    return ProgressRow.select().where(ProgressRow.duty == duty)
