"""Short-lived credentials, such as a browser's session. Only their digests are stored."""

from fedflow.store.database import Database
from fedflow.store.schema import PassRow


def add(db: Database, digest: str, now: float, expires: float) -> None:
    with db.writing():
        db.change(PassRow.delete().where(PassRow.expires <= now))
        db.change(PassRow.insert(digest=digest, expires=expires))


def is_valid(db: Database, digest: str, now: float) -> bool:
    return db.row(PassRow.select().where(PassRow.digest == digest, PassRow.expires > now)) is not None


def remove(db: Database, digest: str, now: float) -> bool:
    """Whether it was valid. Of several callers, only one is told so."""
    with db.writing():
        return bool(db.change(PassRow.delete().where(PassRow.digest == digest, PassRow.expires > now)))
