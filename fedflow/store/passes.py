"""Short-lived credentials, such as a browser's session. Only their digests are stored."""

from fedflow.spec.people import OPERATOR
from fedflow.store.database import Database
from fedflow.store.schema import PassRow


def add(db: Database, digest: str, holder: str, now: float, expires: float) -> None:
    with db.writing():
        db.change(PassRow.delete().where(PassRow.expires <= now))
        db.change(PassRow.insert(digest=digest, token=holder, expires=expires))


def holder(db: Database, digest: str, now: float) -> str | None:
    """The name of the token that a valid pass stands for."""
    row = db.row(PassRow.select(PassRow.token).where(PassRow.digest == digest, PassRow.expires > now))
    return (row["token"] or OPERATOR.name) if row else None  # one without a name is older than named tokens


def remove(db: Database, digest: str, now: float) -> str | None:
    """Its holder, if it was valid. Of several callers, only one is told so."""
    if (name := holder(db, digest, now)) is None:  # a stranger must not make writers wait
        return None
    with db.writing():
        return name if db.change(PassRow.delete().where(PassRow.digest == digest)) else None
