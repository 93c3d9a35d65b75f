"""Commands."""

import click

COMMANDS: tuple[click.Command, ...] = ()
TABLE_COMMANDS: tuple[click.Command, ...] = ()
