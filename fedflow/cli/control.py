"""Commands that label, suspend, resume and rerun a job."""

import json
from typing import Any

import click

from fedflow.cli import progress, screen, waiting
from fedflow.cli.command import Command, Json, answer, connect, in_options
from fedflow.spec.errors import Conflict, Invalid


@click.command(cls=Command)
@click.argument("job")
@click.option("--name", metavar="NAME", help="The job's new name. An empty one takes the name away.")
@click.option("--tag", "added", metavar="TAG", multiple=True, help="Add a tag. May repeat.")
@click.option("--untag", "removed", metavar="TAG", multiple=True, help="Take a tag away. May repeat.")
@click.option("--note", metavar="TEXT", help="The job's new note.")
@click.option("--pin/--unpin", "pinned", default=None, help="Retention and removal leave a pinned job alone.")
def label(job: str, added: tuple[str, ...], removed: tuple[str, ...], **given: Any) -> None:
    """Change a job's name, tags or note, or pin it.

    Labels never leave this site.
    """
    body = {key: value for key, value in given.items() if value is not None}
    if not (body or added or removed):
        raise Invalid("Say what to change: --name, --tag, --untag, --note, --pin or --unpin.")
    if body.get("name") == "":
        body["name"] = None
    client = connect()
    found = client.get("jobs", job)
    if missing := sorted(set(removed) - set(found["tags"])):
        raise Invalid(f"Job {progress.title(found)} has no tag {missing[0]}.")
    if added or removed:
        body["tags"] = sorted(set(found["tags"]).difference(removed).union(added))
    found = client.call("PATCH", "jobs", found["job_id"], body=body)
    answer(found, screen.columns([("Job", found["job_id"]), *progress.labels(found)]))


@click.command(cls=Command)
@click.argument("job")
def suspend(job: str) -> None:
    """Suspend a job, and free its slots.

    It goes on to its next checkpoint or component boundary. A job that has not started is held.
    """
    found = connect().post("jobs", job, "suspend")
    answer(found, f"Job {progress.title(found)}: {found['reason'] or found['state']}.")


@click.command(cls=Command)
@click.argument("job")
def resume(job: str) -> None:
    """Let a suspended job go on."""
    _let_go(job)


@click.command(cls=Command)
@click.argument("job")
def release(job: str) -> None:
    """Let a held job join the queue."""
    _let_go(job)


@click.command(cls=Command)
@click.argument("job")
@click.option("--from", "component", metavar="COMPONENT", help="Run this and all after it, even if they succeeded.")
@click.option("--set", "parameters", metavar="PATH=VALUE", multiple=True, help="Change a parameter. May repeat.")
@click.option("--wait", "waits", is_flag=True, help="Show progress, and exit with 0 only if the job succeeds.")
def rerun(job: str, component: str | None, parameters: tuple[str, ...], waits: bool) -> None:
    """Run a job that has ended again.

    Components that succeeded and have not changed are kept. PATH is like `lr.alpha`, or `host[0].lr.alpha` for one
    member. VALUE is read as JSON, or else as text.
    """
    body, client = {"component": component, "parameters": _changes(parameters)}, connect()
    try:
        reply = client.post("jobs", job, "rerun", body=body)
    except Conflict as error:
        error.message = in_options(error.message)
        raise
    for note in reply["notes"]:
        screen.remark(f"Note: {note['path']}: {note['message']}")
    waiting.announce(client, reply, f"Job {reply['job_id']} will run again.\nBoard: {reply['board_url']}", waits)


def _let_go(job: str) -> None:
    found = connect().post("jobs", job, "resume")
    answer(found, f"Job {progress.title(found)} is free to run.")


def _changes(settings: tuple[str, ...]) -> Json:
    changes: Json = {}
    for setting in settings:
        path, equals, text = setting.partition("=")
        if not equals:
            raise Invalid(f"--set takes PATH=VALUE, such as lr.alpha=0.1, unlike {setting!r}.")
        if path in changes:
            raise Invalid(f"--set gives {path} more than once. Keep one.")
        try:
            changes[path] = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            changes[path] = text
    return changes


COMMANDS: tuple[click.Command, ...] = (suspend, resume, release, rerun, label)
