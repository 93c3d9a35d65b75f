"""The command that scores new rows."""

import click

COMMANDS: tuple[click.Command, ...] = ()
