"""Commands for the checkpoints that a training job kept."""

import click

MODEL_COMMANDS: tuple[click.Command, ...] = ()
