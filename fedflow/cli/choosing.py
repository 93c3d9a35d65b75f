"""Choose several jobs for one command, and report what became of each."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from fedflow.cli import screen
from fedflow.cli.command import Json, answer
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.states import State

_Function = TypeVar("_Function", bound=Callable[..., Any])

JOB_STATE = click.Choice([state.value for state in State if state is not State.SKIPPED])


def choice_options(function: _Function) -> _Function:
    """Gives the command `jobs`, `states`, `tag` and `sweep`. Take them as `**choice`, for `choice_body`."""
    for parameter in (
        click.option("--sweep", metavar="SWEEP", help="The jobs of this sweep."),
        click.option("--tag", metavar="TAG", help="The jobs with this tag."),
        click.option("--state", "states", type=JOB_STATE, multiple=True, help="The jobs in this state. May repeat."),
        click.argument("jobs", metavar="[JOB]...", nargs=-1),
    ):
        function = parameter(function)
    return function


def choice_body(choice: Json) -> Json:
    # An empty text is sent on and refused there, because leaving it out would choose more jobs.
    body = {key: value for key, value in choice.items() if value not in (None, ())}
    if not body:
        raise Invalid("Say which jobs: by name or id, or with --state, --tag or --sweep.")
    return body


def report_outcomes(reply: Json, *, all_must_be_done: bool = False) -> None:
    """Print an `Outcomes` reply. Exits with 2 if a name was unknown or, if that matters, a job was left as it was."""
    answer(reply, "\n".join(item["message"] for item in reply["items"]) or "No job was chosen.")
    for why in reply["unknown"].values():
        screen.remark(f"Error: {why}")
    if reply["unknown"] or (all_must_be_done and not all(item["done"] for item in reply["items"])):
        raise click.exceptions.Exit(NotFound.exit_code)
