"""Named tokens. Only their digests are stored."""

from typing import Any

from fedflow.spec.people import Token
from fedflow.store.database import Database
from fedflow.store.schema import TokenRow


def add(db: Database, token: Token, digest: str) -> None:
    with db.writing():
        db.change(TokenRow.insert(name=token.name, digest=digest, record=token.model_dump_json()))


def update(db: Database, token: Token) -> None:
    with db.writing():
        db.change(TokenRow.update(record=token.model_dump_json()).where(TokenRow.name == token.name))


def named(db: Database, name: str) -> Token | None:
    return _one(db, TokenRow.name == name)


def with_digest(db: Database, digest: str) -> Token | None:
    return _one(db, TokenRow.digest == digest)


def listing(db: Database) -> list[Token]:
    return [Token.model_validate_json(row["record"]) for row in db.rows(TokenRow.select().order_by(TokenRow.name))]


def _one(db: Database, condition: Any) -> Token | None:
    row = db.row(TokenRow.select(TokenRow.record).where(condition))
    return Token.model_validate_json(row["record"]) if row else None
