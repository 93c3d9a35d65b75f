"""Commands that run a site, give it an identity and pair it with others."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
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
    home,
    in_options,
    remote_url,
    spelled,
)
from fedflow.home import DEFAULT_PORT
from fedflow.spec.errors import Conflict, Invalid

if TYPE_CHECKING:
    from fedflow.services.site import Site

_PORT = click.IntRange(0, 65535)


@click.command(cls=Command)
@click.option("--port", type=_PORT, metavar="N", help=f"The API's port; 0 picks a free one. By default {DEFAULT_PORT}.")
@click.option("--host", metavar="ADDRESS", help="Where the API listens. By default, loopback.")
@click.option("--peer-port", type=click.IntRange(1, 65535), metavar="N", help="The port that serves peers.")
@click.option("--slots", type=click.IntRange(min=1), metavar="N", help="Cores that jobs may use. By default, all.")
@click.option("--public-url", metavar="URL", help="The API's address as its users see it.")
def server(**flags: Any) -> None:
    """Run a site in the foreground.

    A home that was never initialised runs in standalone mode: one site hosts every party, on loopback. Options
    override the home's `fedflow.toml`. Ctrl-C stops the server; running tasks go on, and the next start adopts them.
    """
    from fedflow.server.supervisor import serve

    raise click.exceptions.Exit(serve(home(), flags))


@click.command(cls=Command)
@click.option(
    "--party-id",
    type=click.IntRange(min=0),
    metavar="N",
    envvar="FEDFLOW_PARTY_ID",
    required=True,
    help="This site's party.",
)
@click.option("--port", type=_PORT, metavar="N", help=f"The API's port. By default {DEFAULT_PORT}.")
@click.option(
    "--peer-port", type=click.IntRange(1, 65535), metavar="N", help="The port that serves peers. By default a free one."
)
@click.option("--peer-address", metavar="HOST[:PORT]", help="What peers dial. By default loopback, for trials.")
@click.option("--dial-out-only", is_flag=True, help="Accept no connections from peers; this site dials them.")
def init(party_id: int, port: int | None, peer_port: int | None, peer_address: str | None, dial_out_only: bool) -> None:
    """Make a home the site of one party.

    Writes its keys, API token and settings. Run it on the site's own machine, while no server is up.
    """
    from fedflow.services.operation import parties
    from fedflow.store import settings

    if remote_url() and not os.environ.get("FEDFLOW_HOME"):
        raise Invalid("init works on a folder of this machine, not on FEDFLOW_URL. Name the folder with --home.")
    if dial_out_only and (peer_port or peer_address):
        raise Invalid("A site made with --dial-out-only has no --peer-port and no --peer-address.")
    place = home()
    own = parties.initialise(place, party_id, port, peer_port, peer_address, listens=not dial_out_only)
    reach = f"Peers dial {own.address}." if own.address else "It dials its peers, and accepts no connections."
    screen.remark(f"Fingerprint of party {party_id}: {own.fingerprint}")
    answer(
        {
            "home": str(place.root),
            "party_id": party_id,
            "port": settings.in_file(place)["port"],
            "peer_address": own.address,
            "fingerprint": own.fingerprint,
            "token_file": str(place.token),
        },
        f"{place.root} is now the site of party {party_id}. {reach}\n"
        f"Its API token is in {place.token}\n"
        f"Give each peer the output of: {spelled('party', 'card')}\n"
        f"Start it with: {spelled('server')}",
    )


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
