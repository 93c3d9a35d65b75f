"""Commands."""

import click

TABLE_COMMANDS: tuple[click.Command, ...] = ()
