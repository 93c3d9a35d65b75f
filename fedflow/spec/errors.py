"""Errors that a user can act on, each with a stable code, an HTTP status and an exit code."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Remark:
    """A fault or a note about one place in a document, such as `conf.role.guest[0]`."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class FedflowError(Exception):
    """The message says what is wrong, where, and what to do."""

    code = "error"
    status = 500
    exit_code = 1

    def __init__(self, message: str, faults: Iterable[Remark] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.faults = tuple(faults)

    def __str__(self) -> str:
        return "\n  ".join([self.message, *map(str, self.faults)])


class Invalid(FedflowError):
    code, status, exit_code = "invalid", 400, 2


class Unauthorized(FedflowError):
    code, status, exit_code = "unauthorized", 401, 4


class Forbidden(FedflowError):
    code, status, exit_code = "forbidden", 403, 4


class NotFound(FedflowError):
    code, status, exit_code = "not_found", 404, 2


class Conflict(FedflowError):
    code, status, exit_code = "conflict", 409, 2


class Unavailable(FedflowError):
    code, status, exit_code = "unavailable", 503, 3
