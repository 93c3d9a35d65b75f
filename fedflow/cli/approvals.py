"""Commands that answer other parties' jobs that no grant covers."""

import click

from fedflow.cli import dry_run, screen
from fedflow.cli.command import Group, Json, answer, answer_list, connect, spelled


@click.group(cls=Group)
def approval() -> None:
    """Answer other parties' jobs that no grant covers."""


@approval.command("list")
def list_approvals() -> None:
    """List the jobs that wait for this site's approval."""
    found = list(connect().items("approvals"))
    rows = [
        (each["job_id"], each["initiator"]["party_id"], screen.moment(each["asked_at"]), _lacking(each))
        for each in found
    ]
    text = screen.columns([("JOB", "FROM", "ASKED", "NEEDS"), *rows]) if rows else "No job waits for approval."
    answer_list(found, text)


@approval.command()
@click.argument("job")
def show(job: str) -> None:
    """Show what a job asks for, and what it would send."""
    client = connect()
    asked = client.get("approvals", job)
    job_id, run, initiator = asked["job_id"], asked["run"], asked["initiator"]["party_id"]
    sent = client.get("jobs", job_id, "preview")
    tables = [
        (
            _name(t),
            "yes" if t["exists"] else "no",
            t["problem"] or f"grant {t['grant_id']} covers it",
            ", ".join(t["columns"]),
        )
        for t in asked["tables"]
    ]
    modules = [(module["name"], module["problem"]) for module in asked["modules"]]
    parts = [
        f"Party {initiator} asks to {asked['job_type']} in job {job_id}{f', run {run}' if run else ''}. "
        f"Its parties are {', '.join(map(str, asked['party_ids']))}.",
        tables and screen.table(("TABLE", "EXISTS", "STANDING", "COLUMNS"), tables),
        modules and screen.table(("MODULE", "NEEDS CONSENT BECAUSE"), modules),
        "\n".join(dry_run.describe_preview(sent)).strip("\n"),
        f"To allow this run:  {spelled('approval', 'approve', job_id, *(['--run', str(run)] if run else []))}\n"
        f"To refuse it:       {spelled('approval', 'reject', job_id, '--reason', 'TEXT')}",
    ]
    answer({**asked, "preview": sent}, "\n\n".join(str(part) for part in parts if part))


@approval.command()
@click.argument("job")
@click.option(
    "--run", type=click.IntRange(min=0), metavar="N", default=0, help="Of a rerun: the one that `show` named."
)
def approve(job: str, run: int) -> None:
    """Allow one run of a job, with every column of the tables that it reads."""
    decision = connect().post("approvals", job, "approve", body={"run": run})
    answer(decision, f"Approved job {decision['job_id']}. A rerun will ask again.")


@approval.command()
@click.argument("job")
@click.option("--reason", metavar="TEXT", required=True, help="Shown to the job's initiator, and to no other party.")
def reject(job: str, reason: str) -> None:
    """Fail a job, and tell its initiator why."""
    decision = connect().post("approvals", job, "reject", body={"reason": reason})
    answer(decision, f"Rejected job {decision['job_id']}.")


def _name(table: Json) -> str:
    return f"{table['namespace']}.{table['name']}"


def _lacking(asked: Json) -> str:
    tables = [_name(table) for table in asked["tables"] if table["problem"]]
    return ", ".join([*tables, *(module["name"] for module in asked["modules"] if module["problem"])])
