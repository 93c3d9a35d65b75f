"""Commands that grant tables to other parties, and take grants back."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from fedflow.cli import screen
from fedflow.cli.approvals import approval
from fedflow.cli.command import Command, Json, answer, answer_list, connect, spelled
from fedflow.spec.errors import Invalid

if TYPE_CHECKING:
    from fedflow.rest import Rest

_PARTY = click.IntRange(min=0)
_HEADINGS = ("GRANT", "TABLE", "COLUMNS", "MODULES", "ONLY", "JOBS", "EXPIRES", "STATE")
_COLUMNS_SHOWN = 5


@click.command(cls=Command)
@click.argument("name", metavar="NAMESPACE[.NAME]")
@click.option("--party", type=_PARTY, metavar="N", required=True, help="Whose jobs may use it.")
@click.option("--columns", metavar="A,B", help="Only these, and the id. By default, those that are there now.")
@click.option("--modules", metavar="A,B", help="Only these, and Reader. By default, any that is built in.")
@click.option("--only", type=click.Choice(["train", "predict"]), help="Only for training, or only for prediction.")
@click.option("--expires", metavar="WHEN", help="30d, 12h, or a date or time such as 2030-01-31, by default in UTC.")
@click.option("--max-jobs", type=click.IntRange(min=1), metavar="N", help="For this many jobs. A rerun counts as one.")
def grant(
    name: str,
    party: int,
    columns: str | None,
    modules: str | None,
    only: str | None,
    expires: str | None,
    max_jobs: int | None,
) -> None:
    """Let another party's jobs use a table, or a namespace.

    A grant follows new versions, but not new columns. With --columns '' it gives the ids alone.
    """
    namespace, dot, table = name.partition(".")
    body: Json = {"party_id": party, "namespace": namespace, "name": table if dot else None, "job_type": only}
    body |= {"columns": _names(columns), "modules": _names(modules), "max_jobs": max_jobs}
    made = connect().post("grants", body=body | {"expires_at": None if expires is None else _moment(expires)})
    answer(made, f"Granted {_subject(made)} to party {party}.\n{screen.table(_HEADINGS, [_row(made)])}")


@click.command("grants", cls=Command)
@click.option("--party", type=_PARTY, metavar="N", help="Only those to that party, or from it.")
@click.option("--received", is_flag=True, help="Ask the peers what they have granted to this site.")
def list_grants(party: int | None, received: bool) -> None:
    """List grants, and how far they have been used."""
    client = connect()
    if received:
        peers = [peer for peer in client.items("grants", "received") if party in (None, peer["party_id"])]
        for peer in peers:
            if peer["problem"]:
                last = f" Its answer of {screen.moment(peer['answered_at'])} is shown." if peer["answered_at"] else ""
                screen.remark(f"Note: party {peer['party_id']} could not be asked: {peer['problem']}.{last}")
        items, rows = peers, [(peer["party_id"], *_row(each)) for peer in peers for each in peer["grants"]]
    else:
        items = list(client.items("grants", party_id=party))
        rows = [(each["party_id"], *_row(each)) for each in items]
    text = screen.table(("FROM" if received else "TO", *_HEADINGS), rows) if rows else "No grants."
    answer_list(items, text)


@click.command(cls=Command)
@click.argument("grant_id", metavar="GRANT")
def revoke(grant_id: str) -> None:
    """Revoke a grant, and stop the jobs that rely on it."""
    gone = connect().call("DELETE", "grants", grant_id)
    lines = [f"Revoked grant {gone['grant_id']} of {_subject(gone)} to party {gone['party_id']}."]
    answer(gone, "\n".join([*lines, *(f"Stopped job {job_id}" for job_id in gone["stopped_jobs"])]))


def notices(client: "Rest") -> list[str]:
    """What the site's owner should see without asking for it."""
    lines = [f"Warning: {warning['message']}" for warning in client.items("grants", "warnings")]
    if waiting := client.get("approvals", limit=0)["total"]:
        lines.append(
            f"Waiting for this site's approval: {screen.count(waiting, 'job')}. See `{spelled('approval', 'list')}`."
        )
    return lines


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _moment(text: str) -> str:
    try:
        if span := re.fullmatch(r"([0-9]+)([dh])", text):
            return (datetime.now(UTC) + timedelta(hours=int(span[1]) * (24 if span[2] == "d" else 1))).isoformat()
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise Invalid(f"--expires takes 30d, 12h, or a date or time such as 2030-01-31, not {text!r}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()


def _subject(shown: Json) -> str:
    return f"{shown['namespace']}.{'*' if shown['name'] is None else shown['name']}"


def _row(shown: Json) -> tuple[object, ...]:
    columns, modules = shown["columns"], shown["modules"]
    return (
        shown["grant_id"],
        _subject(shown),
        screen.count(len(columns), "column") if len(columns) > _COLUMNS_SHOWN else ",".join(columns) or "ids only",
        None if modules is None else ",".join(modules) or "Reader",
        shown["job_type"],
        f"{shown['jobs_used']} of {shown['max_jobs']}" if shown["max_jobs"] else shown["jobs_used"],
        shown["expires_at"] and screen.moment(shown["expires_at"]),
        "expires soon" if shown["expires_soon"] else shown["state"].replace("_", " "),
    )


COMMANDS: tuple[click.Command, ...] = (approval,)
TABLE_COMMANDS: tuple[click.Command, ...] = (grant, list_grants, revoke)
