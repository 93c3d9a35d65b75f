"""Routes about the site itself: its keys and its peers."""

import re
from typing import Any

from pydantic import Field

from fedflow import __version__
from fedflow.api import views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments
from fedflow.services.operation import parties, unpairing
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.plan import Json


class Pairing(Arguments):
    card: Any = Field(description="What `fedflow party card` prints at the other site.")
    replace: bool = Field(False, description="Accept a new key for a party that is already pinned.")


class SiteStatus(views.View):
    release: str = Field(description="Of fedflow.")
    party_id: int | None = Field(description="Null in standalone mode.")
    slots: int
    free_slots: int | None = Field(description="Null while the scheduler is not running.")
    url: str
    problem: str | None = Field(description="Why the site cannot move jobs.")


class Link(views.View):
    up: bool
    problem: str | None
    latency_ms: float | None
    slots: int | None
    free_slots: int | None


class Party(views.View):
    party_id: int
    address: str | None = Field(description="Null if that site only dials out.")
    fingerprint: str
    link: Link


class Card(views.View):
    card: Json
    fingerprint: str


class RemovedParty(views.View):
    party_id: int
    ended_jobs: list[str]
    revoked_grants: list[str]


@route("GET", "site", needs="viewer")
def get_site(site: Site) -> SiteStatus:
    """Show the site."""
    health = site.health()
    return SiteStatus(
        release=__version__,
        party_id=site.settings.party_id,
        slots=health.load.slots if health.load else site.settings.slots,
        free_slots=health.load.free if health.load else None,
        url=site.settings.base_url,
        problem=health.problem,
    )


@route("GET", "site/card", needs="viewer")
def get_card(site: Site) -> Card:
    """Show the public card that peers pin."""
    card = parties.card(site)
    return Card(card=card.model_dump(mode="json"), fingerprint=card.fingerprint)


@route("POST", "site/rotate", needs="admin")
def rotate_keys(site: Site) -> Card:
    """Give the site new keys, and show its new card.

    Each link is down until that peer has added the card with `replace`. The answer is 409 while a job is open whose
    messages may be sealed to the present key.
    """
    card = parties.rotate(site)
    return Card(card=card.model_dump(mode="json"), fingerprint=card.fingerprint)


@route("GET", "parties", needs="viewer")
def list_parties(site: Site, query: Paging) -> views.Page[Party]:
    """List the paired parties, and how their links are doing."""
    return query.page_of([_party(peer) for peer in parties.listing(site)])


@route("POST", "parties", statuses=(201,), needs="admin")
def add_party(site: Site, body: Pairing) -> Party:
    """Pin another site's card. It takes effect at once."""
    card = parties.add(site, body.card, replace=body.replace)
    return next(_party(peer) for peer in parties.listing(site) if peer.card.party_id == card.party_id)


@route("DELETE", "parties/<party_id>", needs="admin")
def remove_party(site: Site, party_id: str) -> RemovedParty:
    """Forget a party's card, close its link, cancel the open jobs that it is in, and revoke its grants."""
    if not re.fullmatch(r"[0-9]{1,19}", party_id):
        raise NotFound(f"{party_id!r:.50} is not the id of a party.")
    removed = unpairing.remove(site, int(party_id))
    return RemovedParty(party_id=int(party_id), ended_jobs=removed.jobs, revoked_grants=removed.grants)


def _party(peer: parties.Peer) -> Party:
    link = Link(
        up=peer.link.up,
        problem=peer.link.problem,
        latency_ms=peer.link.latency_ms,
        slots=peer.link.load.slots if peer.link.load else None,
        free_slots=peer.link.load.free if peer.link.load else None,
    )
    return Party(party_id=peer.card.party_id, address=peer.card.address, fingerprint=peer.card.fingerprint, link=link)
