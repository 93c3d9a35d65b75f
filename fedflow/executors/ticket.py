"""What a worker is given beside the assignment. It holds secrets, so it is a hidden file, and goes with its attempt."""

from pathlib import Path

from pydantic import Field

from fedflow.home import publish
from fedflow.runtime.line import Pass
from fedflow.spec.plan import Record

ASSIGNMENT = "assignment.json"
NAME = ".ticket.json"
STOP, KILL = ".stop", ".kill"  # files that a worker watches for; they reach it even while its engine does not answer


class Ticket(Record):
    site: Pass
    plugin_folder: str | None
    variables: dict[str, str] = Field(repr=False)


def write(folder: Path, ticket: Ticket) -> None:
    with publish(folder / NAME, durable=False) as file:
        file.write(ticket.model_dump_json().encode())


def read(folder: Path) -> Ticket:
    return Ticket.model_validate_json((folder / NAME).read_bytes())
