"""Whom this thread works for, and what that person may do."""

import time
from contextvars import ContextVar

from fedflow.services.site import Site
from fedflow.spec.errors import Forbidden
from fedflow.spec.module import TableName
from fedflow.spec.people import SITE, Person, Role
from fedflow.store import audit, grants

_current: ContextVar[Person] = ContextVar("person", default=SITE)


def act_as(person: Person) -> None:
    _current.set(person)
    audit.actor.set(person.name)


def current() -> Person:
    return _current.get()


def sees_rows() -> bool:
    """Also whatever can quote a cell, such as a failure's details."""
    return current().has("submitter")


def require(role: Role) -> None:
    if not (person := current()).has(role):
        raise Forbidden(f"This needs the role {role}, and the token {person.name} has the role {person.role}.")


def require_right_to_write(site: Site, table: TableName) -> None:
    """A grant follows new versions, so whoever writes a granted table decides what another party's jobs get."""
    if current().has("admin"):
        return
    now = time.time()
    for grant in grants.listing(site.db):
        if grant.names(table) and not grant.lapse(now):
            raise Forbidden(f"Party {grant.party} has a grant on {table}, so only an admin may upload under that name.")
