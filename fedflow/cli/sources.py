"""Commands that make a table from a SQL query."""

import click

TABLE_COMMANDS: tuple[click.Command, ...] = ()
