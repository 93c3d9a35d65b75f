"""Commands that make a table from a SQL query."""

import io
import os
import sys
from typing import Any

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, answer, answer_list, connect, in_options
from fedflow.spec.errors import Conflict, Invalid
from fedflow.spec.ids import split_table_name


@click.command("sources", cls=Command)
def list_sources() -> None:
    """List the databases that may be queried."""
    items = list(connect().items("sources"))
    text = "\n".join(item["name"] for item in items) or "No sources. The site's setting `sources` names them."
    answer_list(items, text)


@click.command(cls=Command)
@click.argument("source")
@click.argument("sql")
@click.option("--table", metavar="NAMESPACE.NAME", required=True, help="The table's name.")
@click.option("--drop", is_flag=True, help="Replace a table of that name. Running jobs keep the old rows.")
@click.option("--id-column", metavar="NAME", help="The column of ids. By default `id`, or else the first.")
@click.option("--extend-sid", is_flag=True, help="Give each row a generated id, so that ids may repeat.")
def query(source: str, sql: str, table: str, **options: Any) -> None:
    """Store the result of a SQL query as a table.

    SOURCE is one of `fedflow table sources`. SQL is one SELECT statement; `-` reads it from standard input.
    """
    namespace, name = split_table_name(table)
    text = io.BytesIO(sys.stdin.buffer.read() if sql == "-" else os.fsencode(sql))
    try:
        stored = connect().upload("sources", source, "tables", namespace, name, file=text, **options)
    except (Conflict, Invalid) as error:
        error.message = in_options(error.message)
        raise
    for note in stored["notes"]:
        screen.remark(f"Note: {in_options(note)}")
    size = f"{screen.count(stored['rows'], 'row')}, {screen.count(len(stored['columns']), 'column')}"
    answer(stored, f"Stored {table}: {size}")


TABLE_COMMANDS: tuple[click.Command, ...] = (list_sources, query)
