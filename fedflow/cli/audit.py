"""Commands for the audit log."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedflow.cli import files, screen
from fedflow.cli.command import Group, Json, answer, connect, limit_option, offset_option
from fedflow.cli.tables import force_option
from fedflow.spec.errors import Invalid

if TYPE_CHECKING:
    from fedflow.services.disclosure.audit_proof import Mark

_FILE = click.Path(path_type=Path, allow_dash=True)
_DETAILS_WIDTH = 120


@click.group(cls=Group)
def audit() -> None:
    """List, export and verify the audit log."""


@audit.command("list")
@click.option("--action", metavar="NAME", help="Only this action, such as job.submit.")
@limit_option(50, "How many entries.")
@offset_option
def list_entries(action: str | None, limit: int, offset: int) -> None:
    """List the newest entries. With --json, their details are whole."""
    page = connect().get("audit", action=action, limit=limit, offset=offset)
    rows = [(e["number"], screen.moment(e["at"]), e["actor"], e["action"], _short(e["details"])) for e in page["items"]]
    answer(page, screen.table(("ENTRY", "TIME", "ACTOR", "ACTION", "DETAILS"), rows) if rows else "No entries.")


@audit.command()
@click.option("-o", "--output", type=_FILE, metavar="FILE", default="audit.jsonl", show_default=True, help="Where to.")
@force_option
def export(output: Path, force: bool) -> None:
    """Sign the log, and save it to a file."""
    with files.writing(output, force) as file:
        connect().download("audit", "export", file=file)
    if output != files.STANDARD_STREAM:
        saved = {"path": str(output.resolve()), "bytes": output.stat().st_size}
        answer(saved, f"Wrote {output}. Keep it where this site's operators cannot change it.")


@audit.command()
@click.argument("file", type=_FILE, required=False)
@click.option("--checkpoint", type=_FILE, metavar="FILE", help="An earlier export, or its last line, that must hold.")
@click.option("--card", type=_FILE, metavar="FILE", help="A card of the site, whose key must have signed.")
def verify(file: Path | None, checkpoint: Path | None, card: Path | None) -> None:
    """Find the first entry that was edited, removed or reordered.

    Checks the site's log, or the export in FILE, which needs no site. Exits with 1 if it finds a fault.
    """
    earlier = _last_checkpoint(checkpoint) if checkpoint else None
    known = files.read_json(card) if card else None
    if card and not isinstance(known, dict):
        raise Invalid(f"{card} is not a party card. A site prints its own with `fedflow party card`.")
    if file:
        verdict = _offline(file, earlier, known)
    else:
        body = {"checkpoint": earlier._asdict() if earlier else None, "card": known}
        verdict = connect().post("audit", "verify", body=body)
    if verdict["fault"]:
        answer(verdict, verdict["fault"]["message"])
        raise click.exceptions.Exit(1)
    text = f"The log is intact up to entry {verdict['entries']}, signed by the key {verdict['keys'][-1]}."
    answer(verdict, text + ("\nWithout --card, nothing shows whose key that is." if file and not card else ""))


def _offline(path: Path, earlier: "Mark | None", card: Json | None) -> Json:
    from fedflow.federation import identity
    from fedflow.services.disclosure import audit_proof

    key = None if card is None else audit_proof.key_on(identity.parse_card(card))
    with files.reading(path) as file:
        entries, keys, fault = audit_proof.verify(file, earlier, key)
    return {"entries": entries, "keys": keys, "fault": fault._asdict() if fault else None}


def _last_checkpoint(path: Path) -> "Mark":
    from fedflow.services.disclosure import audit_proof

    with files.reading(path) as file:
        mark = max(filter(None, map(audit_proof.checkpoint_in, file)), default=None)
    if mark is None:
        raise Invalid(f"{path} holds no checkpoint. Give a file that `fedflow audit export` wrote.")
    return mark


def _short(details: Json) -> str:
    text = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in details.items())
    return text if len(text) <= _DETAILS_WIDTH else f"{text[: _DETAILS_WIDTH - 3]}..."


COMMANDS: tuple[click.Command, ...] = (audit,)
