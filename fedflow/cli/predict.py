"""Commands that score new rows, and save the scores."""

import re
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from fedflow.cli import files, screen, tables
from fedflow.cli.command import Command, Interrupted, Json, answer, connect, in_options, spelled
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.ids import split_table_name

if TYPE_CHECKING:
    from fedflow.rest import Rest

_output_option = click.option(
    *("-o", "--output", "path"),
    type=tables.DESTINATION,
    metavar="FILE",
    default="scores.csv",
    show_default=True,
    help="Where to; `-` is standard output.",
)
_component_option = click.option("--component", metavar="NAME", help="Whose scores, if several models were trained.")


@click.command(cls=Command)
@click.argument("model")
@click.argument("table")
@click.argument("others", metavar="[PARTY=TABLE]...", nargs=-1)
@_output_option
@tables.format_option
@tables.force_option
@_component_option
@click.option("--id-column", metavar="NAME", help="A file's column of ids. By default `id`, or else the first.")
def predict(
    model: str,
    table: str,
    others: tuple[str, ...],
    path: Path,
    kind: str | None,
    force: bool,
    component: str | None,
    id_column: str | None,
) -> None:
    """Score new rows with a trained model.

    MODEL is a training job, a deployed version or a model tag. TABLE is your rows: a file, or the `NAMESPACE.NAME`
    of a table. Name each other party's table after it, as in `10000=shop.new`; a horizontal model needs none.

    The result has one row for each of yours, in order. Its column `not_scored` says why a row has no score.
    """
    from fedflow.client import predicting
    from fedflow.client.job import Job

    parties, kind, client = _parties(others), tables.format_of(path, kind), connect()
    with files.writing(path, force) as file:  # first, so that no job runs for a file that cannot be written
        try:
            submitted = predicting.submit(client, model, _own(client, table, id_column), parties, component)
        except Invalid as error:
            error.message = in_options(error.message)
            raise
        job_id = submitted["job_id"]
        for note in submitted["notes"]:
            screen.remark(f"Note: {note['path']}: {note['message']}")
        try:
            Job(client, job_id).wait()
        except KeyboardInterrupt:
            later = f"{spelled('wait', job_id)} && {spelled('scores', job_id)}"
            raise Interrupted(f"Detached; job {job_id} goes on.\nSave its scores with: {later}") from None
        counts = _download(client, job_id, None, kind, file)
    _report(counts, path)


@click.command(cls=Command)
@click.argument("job_id", metavar="JOB")
@_output_option
@tables.format_option
@tables.force_option
@_component_option
def predictions(job_id: str, path: Path, kind: str | None, force: bool, component: str | None) -> None:
    """Save the scores of a predict job that has ended.

    The file is the one that `predict` writes.
    """
    with files.writing(path, force) as file:
        counts = _download(connect(), job_id, component, tables.format_of(path, kind), file)
    _report(counts, path)


def _parties(words: tuple[str, ...]) -> dict[int, str]:
    parties: dict[int, str] = {}
    for word in words:
        if not (match := re.fullmatch(r"([0-9]{1,19})=(.+)", word)):
            raise Invalid(f"{word!r} is not another party's table. Write PARTY=NAMESPACE.NAME, such as 10000=shop.new.")
        if int(match[1]) in parties:
            raise Invalid(f"Party {match[1]} is given two tables.")
        parties[int(match[1])] = match[2]
    return parties


def _own(client: "Rest", table: str, id_column: str | None) -> str:
    """The name of the caller's table, which is uploaded first if it is a file."""
    from fedflow.client import predicting

    if Path(table).is_file():
        with files.reading(Path(table)) as file:
            try:
                name, notes = predicting.upload(client, file, {"id_column": id_column})
            except Invalid as error:
                error.message = f"{table}: {error.message}\nFor more options, store it first with `fedflow upload`."
                raise
        for note in notes:
            screen.remark(f"Note: {table}: {in_options(note)}")
        screen.remark(f"Uploaded {table} as {name}")
        return name
    if re.match(r"[0-9]+=", table):
        raise Invalid(f"Give your own table or file first, without a party, and then {table}.")
    try:
        client.get("tables", *split_table_name(table))
    except (Invalid, NotFound):
        raise NotFound(f"{table} is neither a file nor a table at this site.") from None
    if id_column is not None:
        raise Invalid(f"--id-column is for a file. The table {table} got its ids when it was uploaded.")
    return table


def _download(client: "Rest", job_id: str, component: str | None, kind: str | None, file: IO[bytes]) -> Json:
    counts = client.get("predictions", job_id, component=component)
    client.download("predictions", counts["job_id"], "download", file=file, format=kind, component=component)
    return counts


def _report(counts: Json, path: Path) -> None:
    lost = "".join(f"; {count:,} {reason}" for reason, count in counts["not_scored"].items())
    text = f"Scored {counts['scored']:,} of {screen.count(counts['rows'], 'row')}{lost}."
    if path == files.STANDARD_STREAM:
        screen.remark(text)
    else:
        answer({**counts, "path": str(path.resolve())}, f"{text}\nSaved {path}")


COMMANDS: tuple[click.Command, ...] = (predict, predictions)
