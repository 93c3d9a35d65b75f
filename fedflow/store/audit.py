"""The audit log. Each entry's digest covers the one before it, so none can change without breaking the chain."""

import hashlib
import json
from contextvars import ContextVar
from typing import Any

from fedflow.store.database import Database
from fedflow.store.schema import AuditRow

FIRST_DIGEST = "0" * 64
actor: ContextVar[str] = ContextVar("actor", default="site")  # whom this thread works for: a token's name, or the site


def record(db: Database, action: str, now: float, **details: Any) -> None:
    """Call it in the transaction of what it records. `details` are JSON values, and hold no secret and no row."""
    with db.writing():
        last = db.row(AuditRow.select(AuditRow.number, AuditRow.digest).order_by(AuditRow.number.desc()))
        number = last["number"] + 1 if last else 1
        entry = json.dumps({"number": number, "at": now, "actor": actor.get(), "action": action, "details": details})
        digest = chain(last["digest"] if last else FIRST_DIGEST, entry)
        db.change(AuditRow.insert(number=number, action=action, entry=entry, digest=digest))


def chain(previous: str, entry: str) -> str:
    return hashlib.sha256(f"{previous}\n{entry}".encode()).hexdigest()
