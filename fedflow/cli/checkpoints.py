"""Commands for the checkpoints that a training job kept."""

import json
from typing import Any

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, answer, answer_list, connect


@click.command(cls=Command)
@click.argument("version")
@click.argument("component")
@click.argument("step", type=click.IntRange(min=0), required=False)
@click.option("--role", type=click.Choice(["guest", "host"]), help="Which member's role.")
@click.option("--party-id", type=click.IntRange(min=0), metavar="N", help="Which member's party.")
def checkpoints(version: str, component: str, step: int | None, **member: Any) -> None:
    """List a component's checkpoints, or show the model at STEP.

    VERSION is the job that trained the model, a deployed version or a tag.
    """
    path = ("models", version, "checkpoints", component)
    if step is not None:
        reply = connect().get(*path, str(step), **member)
        answer(reply, json.dumps(reply["model"], indent=2, ensure_ascii=False))
        return
    found = list(connect().items(*path, **member))
    text = screen.table(("STEP", "KEPT"), [(str(c["step"]), screen.moment(c["created_at"])) for c in found])
    none = f"{component} kept no checkpoints. Train with ModelCheckpoint in callback_param.callbacks."
    answer_list(found, text or none)


MODEL_COMMANDS: tuple[click.Command, ...] = (checkpoints,)
