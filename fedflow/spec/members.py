"""Roles, and the members that hold them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

Role = Literal["guest", "host", "arbiter", "local"]
ROLES: tuple[Role, ...] = get_args(Role)
MAX_PARTY_ID = 2**53 - 1  # the largest integer that every JSON reader keeps exact


class Member(NamedTuple):
    role: Role
    party: int

    def __str__(self) -> str:
        return f"{self.role} {self.party}"


def by_role(members: Iterable[Member]) -> dict[Role, list[int]]:
    """As a conf lists them."""
    parties: dict[Role, list[int]] = {}
    for role, party in members:
        parties.setdefault(role, []).append(party)
    return parties
