"""Commands for model tags."""

import click

from fedflow.cli import screen
from fedflow.cli.command import Group, answer, connect


@click.group(cls=Group)
def model() -> None:
    """Give names to this site's trained models."""


@model.command()
@click.argument("name")
@click.argument("version")
def tag(name: str, version: str) -> None:
    """Point the tag NAME at a model.

    VERSION is another tag, a deployed version, or the job that trained the model. A predict job's `model_version`
    may then be NAME.
    """
    moved = connect().call("PUT", "model-tags", name, body={"model_version": version})
    answer(moved, f"The tag {name} now stands for version {moved['model_version']}.")


@model.command()
@click.argument("name")
def untag(name: str) -> None:
    """Remove a tag. Its model stays."""
    removed = connect().call("DELETE", "model-tags", name)
    answer(removed, f"Removed the tag {name}, which stood for version {removed['model_version']}.")


@model.command()
def tags() -> None:
    """List the model tags."""
    found = list(connect().items("model-tags"))
    rows = [(t["name"], t["model_version"], t["job_id"], screen.moment(t["moved_at"])) for t in found]
    text = screen.table(("TAG", "VERSION", "TRAINED BY", "MOVED"), rows) or "No model tags."
    answer({"items": found, "total": len(found)}, text)


COMMANDS: tuple[click.Command, ...] = (model,)
