"""Commands that put tables into a site and get them out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fedflow.cli import files, screen
from fedflow.cli.command import (
    Command,
    Group,
    Json,
    answer,
    answer_list,
    connect,
    in_options,
    limit_option,
    narrate,
    offset_option,
    wants_json,
)
from fedflow.cli.sending import sending
from fedflow.spec.errors import Conflict, Invalid
from fedflow.spec.ids import split_table_name

if TYPE_CHECKING:
    from fedflow.rest import Rest

DESTINATION = click.Path(path_type=Path, allow_dash=True, readable=False)
output_option = click.option(
    "-o", "--output", "path", type=DESTINATION, metavar="FILE", help="Where to; `-` is standard output."
)
force_option = click.option("--force", is_flag=True, help="Replace the file if it exists.")
format_option = click.option(
    "--format", "kind", type=click.Choice(["csv", "parquet"]), help="By default CSV, unless FILE ends in `.parquet`."
)
rows_option = limit_option(10, "How many rows to show.")


@click.command(cls=Command)
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--table", "name", metavar="NAMESPACE.NAME", help="The table's name.")
@click.option("--drop", is_flag=True, help="Replace a table of that name. Running jobs keep the old rows.")
@click.option("--head", type=bool, metavar="0|1", help="Whether the first row names the columns. By default it does.")
@click.option("--id-column", metavar="NAME", help="The column of ids. By default `id`, or else the first.")
@click.option("--extend-sid", is_flag=True, help="Give each row a generated id, so that ids may repeat.")
@click.option("--delimiter", metavar="CHARACTER", help=r"What separates values; \t is a tab. Detected by default.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. Detected by default.")
@click.option("--encoding", metavar="NAME", help="The file's encoding. Detected by default.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook. By default the only one with data.")
@click.option(
    "--form",
    type=click.Choice(["dense", "svmlight", "tag", "tag_value"]),
    help="How a text file writes its rows. All but `tag` are detected.",
)
@click.option(
    "--with-label", type=bool, metavar="0|1", help="Whether a label follows the id, if the form is not dense."
)
@click.option("--value-delimiter", metavar="CHARACTER", help="What separates a tag from its value. By default a colon.")
def upload(paths: tuple[Path, ...], name: str | None, **options: Any) -> None:
    """Store files as tables: CSV and other text, Excel or Parquet, gzipped or not.

    Without --table, each file must have a name like `NAMESPACE.NAME.csv`, and --json lists the tables under `items`.
    The FILE `-` is standard input.
    """
    if name is not None and len(paths) > 1:
        raise Invalid("--table names one table. Upload the files one by one, or call each NAMESPACE.NAME.csv.")
    names = [split_table_name(name)] if name is not None else [_named_after(path) for path in paths]
    if len(set(names)) < len(names):
        raise Invalid("Two of these files would become the same table. Rename one, or upload it with --table.")
    if options["delimiter"] == r"\t":
        options["delimiter"] = "\t"
    client = connect()
    tables = [_upload(client, path, table, options) for path, table in zip(paths, names, strict=True)]
    if wants_json():
        screen.dump({"items": tables} if name is None else tables[0])


@click.group(cls=Group)
def table() -> None:
    """List, show and download this site's tables."""


@table.command("list")
def list_tables() -> None:
    """List the uploaded tables."""
    tables = list(connect().items("tables"))
    rows = [(_name(t), t["rows"], len(t["columns"]), screen.moment(t["created_at"])) for t in tables]
    text = screen.columns([("TABLE", "ROWS", "COLUMNS", "UPLOADED"), *rows]) if rows else "No tables."
    answer_list(tables, text)


@table.command()
@click.argument("name", metavar="NAMESPACE.NAME")
@rows_option
@offset_option
def show(name: str, limit: int, offset: int) -> None:
    """Show a table's columns and first rows."""
    client, path = connect(), ("tables", *split_table_name(name))
    found, page = client.get(*path), client.get(*path, "rows", limit=limit, offset=offset)
    types = [column["type"] for column in found["columns"]]
    answer({**found, "page": page}, preview(page, types))


@table.command()
@click.argument("name", metavar="NAMESPACE.NAME")
@output_option
@format_option
@force_option
def download(name: str, path: Path | None, kind: str | None, force: bool) -> None:
    """Save a table as CSV or Parquet.

    The file is `NAMESPACE.NAME.csv` or `NAMESPACE.NAME.parquet` by default.
    """
    save(connect(), ("tables", *split_table_name(name)), {}, path or Path(f"{name}.{kind or 'csv'}"), force, kind)


def format_of(path: Path, kind: str | None) -> str | None:
    """None leaves the choice to the site."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".gz", ".zip", ".tsv") and kind is None:
        raise Invalid(f"A table is saved as CSV or Parquet, and not as {suffix}. End the name in .csv or .parquet.")
    return kind or ("parquet" if suffix == ".parquet" else None)


def save(
    client: "Rest", source: tuple[str, ...], query: Json, path: Path, force: bool, kind: str | None = None
) -> None:
    kind = format_of(path, kind)
    with files.writing(path, force) as file:
        client.download(*source, "download", file=file, format=kind, **query)
    report_saved(path)


def report_saved(path: Path) -> None:
    if path != files.STANDARD_STREAM:
        answer({"path": str(path.resolve()), "bytes": path.stat().st_size}, f"Saved {path}")


def preview(page: Json, *subheadings: list[str]) -> str:
    grid = screen.columns([page["columns"], *subheadings, *page["rows"]])
    return f"{grid}\n{len(page['rows'])} of {screen.count(page['total'], 'row')}"


def _upload(client: "Rest", path: Path, name: tuple[str, str], options: Json) -> Json:
    with files.reading(path) as file, sending(file, path.name) as watched:
        try:
            stored = client.upload("tables", *name, file=watched, **options)
        except (Conflict, Invalid) as error:
            error.message = f"{path}: {in_options(error.message)}"
            raise
    for note in stored["notes"]:
        screen.remark(f"Note: {path}: {in_options(note)}")
    size = f"{screen.count(stored['rows'], 'row')}, {screen.count(len(stored['columns']), 'column')}"
    narrate(f"Uploaded {_name(stored)}: {size}")
    return stored


def _name(table: Json) -> str:
    return f"{table['namespace']}.{table['name']}"


def _named_after(path: Path) -> tuple[str, str]:
    if not path.exists() and path != files.STANDARD_STREAM:  # the first thing to say
        raise Invalid(f"There is no file {path}.")
    stem = (path.with_suffix("") if path.suffix.lower() == ".gz" else path).stem
    if "." not in stem.strip("."):
        raise Invalid(f"{path} is not called NAMESPACE.NAME.csv, so name its table with --table NAMESPACE.NAME.")
    return split_table_name(stem)
