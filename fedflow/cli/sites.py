"""Commands that run a site, and give it an identity."""

import os
from typing import Any

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, answer, home, remote_url, spelled
from fedflow.home import DEFAULT_PORT
from fedflow.spec.errors import Invalid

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
