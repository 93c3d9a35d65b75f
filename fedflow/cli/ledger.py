"""The command that shows what crossed the site's boundary."""

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, Json, answer, connect, limit_option, offset_option

_HEADINGS = ("WAY", "COMPONENT", "ATTEMPT", "KIND", "FROM", "TO", "MESSAGES", "BYTES", "DIGEST", "REVEALS")


@click.command(cls=Command)
@click.argument("job", required=False)
@click.option("--party", type=click.IntRange(min=0), metavar="N", help="Only what went to or came from this party.")
@click.option("--table", metavar="NAMESPACE.NAME", help="Only the jobs that drew on this table.")
@limit_option(20, "How many ledgers.")
@offset_option
def ledger(job: str | None, party: int | None, table: str | None, limit: int, offset: int) -> None:
    """Show what left this site, and what came in.

    There is one ledger for each run of a job and each link. A job that has been removed needs its whole id.
    """
    page = connect().get("ledger", job_id=job, party_id=party, table=table, limit=limit, offset=offset)
    blocks = [_block(item) for item in page["items"]]
    if (shown := offset + len(blocks)) < page["total"]:
        blocks.append(f"{page['total'] - shown} more; see them with --offset {shown}.")
    answer(page, "\n\n".join(blocks) or "No ledgers.")


def _block(item: Json) -> str:
    rerun = f", rerun {item['run']}" if item["run"] else ""
    title = f"Job {item['job_id']}{rerun}, link to party {item['party_id']}{'' if item['closed'] else ' (open)'}"
    rows = [
        (
            entry["direction"] + (", sealed" if entry["sealed"] else ""),
            entry["component"] or "(scheduler)",
            entry["attempt"] or None,
            entry["kind"],
            *(end and f"{end['role']} {end['party_id']}" for end in (entry["sender"], entry["receiver"])),
            entry["messages"],
            entry["bytes"],
            entry["digest"][:16],
            entry["reveals"],
        )
        for entry in item["entries"]
    ]
    return f"{title}\n{screen.table(_HEADINGS, rows)}"


COMMANDS: tuple[click.Command, ...] = (ledger,)
