"""What every command has: --json, --home, and a way to its site."""

import os
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fedflow.cli import screen
from fedflow.home import DEFAULT_HOME, Home
from fedflow.spec.errors import FedflowError, Invalid

if TYPE_CHECKING:
    from fedflow.rest import Rest

Json = dict[str, Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

INTERRUPTED = 130  # as a shell reports SIGINT


class Interrupted(FedflowError):
    code, exit_code = "interrupted", INTERRUPTED


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value == "":
        raise click.BadParameter("it is empty.")
    if value:
        context.meta[f"fedflow.{option.name}"] = value


class Command(click.Command):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        shared: Json = {"expose_value": False, "callback": _remember}
        self.params += [
            click.Option(["--home"], metavar="DIR", help="The site's home folder.", **shared),
            click.Option(["--json"], is_flag=True, help="Print only JSON on standard output.", **shared),
        ]


class Group(Command, click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order that a new user needs them


def member_options(function: _Function) -> _Function:
    """The options that pick one of a component's tasks and attempts."""
    for option in (
        click.option("--attempt", type=click.IntRange(min=0), metavar="N", help="Which attempt."),
        click.option("--party-id", type=click.IntRange(min=0), metavar="N", help="Which member's party."),
        click.option("--role", type=click.Choice(["guest", "host", "arbiter", "local"]), help="Which member's role."),
    ):
        function = option(function)
    return function


def limit_option(default: int, meaning: str = "How many.") -> Callable[[_Function], _Function]:
    kind = click.IntRange(min=1)
    return click.option("--limit", type=kind, metavar="N", default=default, show_default=True, help=meaning)


offset_option = click.option("--offset", type=click.IntRange(min=0), metavar="N", default=0, help="How many to skip.")


def wants_json() -> bool:
    return "fedflow.json" in click.get_current_context().meta


def home_flag() -> str | None:
    return click.get_current_context().meta.get("fedflow.home")


def home() -> Home:
    name = home_flag() or os.environ.get("FEDFLOW_HOME") or DEFAULT_HOME
    try:
        found = Home.at(name)
    except RuntimeError as error:  # an unknown ~user, or a loop of links
        raise Invalid(f"{name} cannot be a site's home: {error}") from None
    if found.root.exists() and not found.root.is_dir():
        raise Invalid(f"{name} is a file, and a site's home is a folder.")
    return found


def remote_url() -> str | None:
    return None if home_flag() else os.environ.get("FEDFLOW_URL") or None


def connect() -> "Rest":
    from fedflow.rest import Rest

    url = remote_url()
    client = Rest(url, os.environ.get("FEDFLOW_TOKEN", "").strip()) if url else Rest(home())
    return click.get_current_context().with_resource(client)


def spelled(*words: str) -> str:
    """A command for the same site, ready to paste."""
    flag = home_flag()
    return shlex.join(["fedflow", *words, *(["--home", flag] if flag else [])])


def in_options(text: str) -> str:
    """A site's message, with the API's argument names spelt as the running command's options."""
    for option in click.get_current_context().command.params:
        if isinstance(option, click.Option):
            text = text.replace(f"`{option.name}`", option.opts[-1])
    return text


def answer(value: object, text: str) -> None:
    """Print a command's result in the form that was asked for."""
    if wants_json():
        screen.dump(value)
    else:
        screen.say(text)


def answer_list(items: list[Json], text: str) -> None:
    answer({"items": items, "total": len(items)}, text)


def narrate(text: str) -> None:
    """Print what happens on the way to the result, where it cannot spoil JSON."""
    (screen.remark if wants_json() else screen.say)(text)
