"""Commands that pair a site with others."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedflow.cli import files, screen
from fedflow.cli.command import (
    Group,
    Json,
    answer,
    answer_list,
    connect,
    home,
    in_options,
    remote_url,
    spelled,
)
from fedflow.spec.errors import Conflict, Invalid

if TYPE_CHECKING:
    from fedflow.services.site import Site


@click.group(cls=Group)
def party() -> None:
    """Pair this site with others."""


@party.command()
def card() -> None:
    """Print this site's public card.

    The card holds no secret. Its fingerprint goes to standard error, to compare with the peer who adds the card.
    Needs no running server.
    """
    if remote_url():
        reply = connect().get("site", "card")
        document, fingerprint = reply["card"], reply["fingerprint"]
    else:
        from fedflow.services.operation import parties

        with _local_site() as site:
            own = parties.card(site)
        document, fingerprint = own.model_dump(mode="json"), own.fingerprint
    _show_card(document, fingerprint)


@party.command()
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, allow_dash=True))
@click.option("--replace", is_flag=True, help="Accept a new key for a party that is already paired.")
def add(path: Path, replace: bool) -> None:
    """Trust the site whose card is in FILE.

    The FILE `-` is standard input. Takes effect at once on a running site, and needs none. Both sites must add
    each other.
    """
    document = files.read_json(path)
    try:
        added = _add(document, replace)
    except Conflict as error:
        raise Conflict(in_options(error.message)) from None
    where = f"at {added['address']}" if added["address"] else "which only dials out"
    answer(added, f"Added party {added['party_id']}, {where}")
    screen.remark(f"Fingerprint of party {added['party_id']}: {added['fingerprint']}")
    screen.remark("Compare it with the one that party sees, by another channel than the card came by.")


@party.command("list")
def list_parties() -> None:
    """List the paired parties and their links."""
    peers = list(connect().items("parties"))
    rows = [(peer["party_id"], peer["address"], peer["fingerprint"], _link(peer["link"])) for peer in peers]
    text = screen.columns([("PARTY", "ADDRESS", "FINGERPRINT", "LINK"), *rows]) if rows else "No party is paired."
    answer_list(peers, text)


@party.command()
@click.argument("party_id", metavar="N", type=click.IntRange(min=0))
def remove(party_id: int) -> None:
    """Stop trusting party N.

    Closes its link, cancels the open jobs that it is in, and revokes its grants. Ended jobs and their outputs stay.
    Needs no running server.
    """
    if remote_url() or _is_served():
        reply = connect().call("DELETE", "parties", str(party_id))
    else:
        from fedflow.services.operation import unpairing

        with _local_site() as site:
            removed = unpairing.remove(site, party_id)
        reply = {"party_id": party_id, "ended_jobs": removed.jobs, "revoked_grants": removed.grants}
    jobs, grants = screen.count(len(reply["ended_jobs"]), "job"), screen.count(len(reply["revoked_grants"]), "grant")
    answer(reply, f"Removed party {party_id}: {jobs} ended, {grants} revoked.")


@party.command()
def rotate() -> None:
    """Give this site new keys, and print its new card.

    Each link is down until that peer has added the card with `party add --replace`. Takes effect at once on a
    running site, and needs none.
    """
    if remote_url() or _is_served():
        reply = connect().post("site", "rotate")
        _show_card(reply["card"], reply["fingerprint"])
    else:
        from fedflow.services.operation import parties

        with _local_site() as site:
            new = parties.rotate(site)
        _show_card(new.model_dump(mode="json"), new.fingerprint)
    screen.remark("Each peer must now add this card with: fedflow party add --replace FILE")


def _show_card(document: Json, fingerprint: str) -> None:
    answer(document, json.dumps(document, indent=2))
    screen.remark(f"Fingerprint of party {document['party_id']}: {fingerprint}")


def _add(document: object, replace: bool) -> Json:
    # A running server may have been given its database_url in a variable that this command lacks.
    if remote_url() or _is_served():
        reply = connect().post("parties", body={"card": document, "replace": replace})
        return {key: reply[key] for key in ("party_id", "address", "fingerprint")}
    from fedflow.services.operation import parties

    with _local_site() as site:
        new = parties.add(site, document, replace=replace)
    return {"party_id": new.party_id, "address": new.address, "fingerprint": new.fingerprint}


def _is_served() -> bool:
    from fedflow.services.site import Site
    from fedflow.store import settings

    return not settings.load(home()).standalone and Site.is_served(home())


def _link(link: Json) -> str:
    if not link["up"]:
        return f"down: {link['problem']}"
    return "up" if link["slots"] is None else f"up, {link['free_slots']} of {link['slots']} slots free"


@contextmanager
def _local_site() -> Iterator["Site"]:
    from fedflow.services.site import Site
    from fedflow.store import settings

    place = home()
    if settings.load(place).standalone:  # checked first, so that a mistyped home is not created
        raise Invalid(f"{place.root} is no party's site yet. Make it one with: {spelled('init', '--party-id', 'N')}")
    site = Site.open(place)
    try:
        yield site
    finally:
        site.db.close()
