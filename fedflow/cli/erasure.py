"""The command that deletes a table."""

import sys
from collections import Counter

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, Json, answer, connect, narrate
from fedflow.spec.errors import Invalid
from fedflow.spec.ids import split_table_name


@click.command(cls=Command)
@click.argument("name", metavar="NAMESPACE.NAME")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
def delete(name: str, yes: bool, dry_run: bool) -> None:
    """Erase a table, and what was derived from it here.

    It first shows what will go, and asks. Jobs that draw on the table are stopped, and its grants are revoked. Models
    that were trained on it are listed, and stay.
    """
    client, path = connect(), ("tables", *split_table_name(name))
    planned = client.get(*path, "erasure")
    if dry_run:
        answer(planned, _describe(planned))
        return
    narrate(_describe(planned))
    if not yes and not sys.stdin.isatty():
        raise Invalid("Nothing was erased, because there is no terminal to ask at. Give --yes.")
    if not yes and not click.confirm("Erase these for good?", err=True):
        raise Invalid("Nothing was erased.")
    done = client.call("DELETE", *path)
    if any(done[key] != planned[key] for key in ("versions", "jobs", "grants", "models")):
        narrate(f"That changed meanwhile, to:\n{_describe(done)}")
    later = "" if done["erased"] else " A task is being stopped, or a backup runs; the rest goes when that has ended."
    answer(done, f"Deleted {name}.{later}")


def _describe(erasure: Json) -> str:
    versions = Counter(f"{version['namespace']}.{version['name']}" for version in erasure["versions"])
    sections = {
        "Tables to erase": [f"{table}: {screen.count(count, 'version')}" for table, count in versions.items()],
        "Jobs whose outputs, checkpoints, results and logs go": [
            f"{job['job_id']} of party {job['initiator']['party_id']}{', which is stopped' if job['stopped'] else ''}"
            for job in erasure["jobs"]
        ],
        "Grants to revoke": [f"{grant['grant_id']} to party {grant['party_id']}" for grant in erasure["grants"]],
        "Models trained on it, which stay": [_model(model) for model in erasure["models"]],
    }
    lines = ("\n  ".join([f"{heading}:", *items]) for heading, items in sections.items() if items)
    return "\n".join([*lines, f"In all {erasure['bytes']:,} bytes."])


def _model(model: Json) -> str:
    uses = [f"deployed as {version}" for version in model["deployments"]]
    uses += [f"tag {tag}" for tag in model["model_tags"]]
    return "; ".join([f"{model['job_id']}: {', '.join(model['components']) or 'no share here'}", *uses])


TABLE_COMMANDS: tuple[click.Command, ...] = (delete,)
