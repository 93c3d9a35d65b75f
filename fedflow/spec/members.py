"""Roles, and the members that hold them."""

from typing import Literal, NamedTuple, get_args

Role = Literal["guest", "host", "arbiter", "local"]
ROLES: tuple[Role, ...] = get_args(Role)
MAX_PARTY_ID = 2**53 - 1  # the largest integer that every JSON reader keeps exact


class Member(NamedTuple):
    role: Role
    party: int

    def __str__(self) -> str:
        return f"{self.role} {self.party}"
