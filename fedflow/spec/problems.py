"""What a site finds when it checks a job without running it. It may have come from a peer."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fedflow.spec.plan import Name, Record

_LONGEST = 600


def _one_line(text: str) -> str:
    """So that a peer cannot pass its words off as further lines of the report."""
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 3]}..."


_Line = Annotated[str, Field(min_length=1), AfterValidator(_one_line)]


class Problem(Record):
    component: Name | None = None
    message: _Line
    fix: _Line
