"""The people who use a site, and their roles."""

from dataclasses import dataclass
from typing import Literal, get_args

from fedflow.spec.plan import Record

Role = Literal["viewer", "submitter", "admin"]  # each may do all that those before it may


@dataclass(frozen=True)
class Person:
    name: str
    role: Role

    def has(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)


OPERATOR = Person("operator", "admin")  # holds keys/api.token, or uses a standalone site
SITE = Person("site", "admin")  # its own duties
STRANGER = Person("stranger", "viewer")  # has shown no credential, and so reaches public routes only


class Token(Record):
    """All that is kept of a named token, besides its digest."""

    name: str
    role: Role
    created: float
    created_by: str
    expires: float
    revoked: float | None = None

    def state(self, now: float) -> Literal["active", "expired", "revoked"]:
        if self.revoked is not None:
            return "revoked"
        return "expired" if now >= self.expires else "active"
