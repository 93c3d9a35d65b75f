"""Routes about the site itself: its keys, its peers and its modules."""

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
from fedflow.spec.module import Module


class Pairing(Arguments):
    card: Any = Field(description="What `fedflow party card` prints at the other site.")
    replace: bool = Field(False, description="Accept a new key for a party that is already pinned.")


class RemovedParty(views.View):
    party_id: int
    ended_jobs: list[str]
    revoked_grants: list[str]


class FailedPlugin(views.View):
    plugin: str = Field(description="A name in the plug-in folder, or an entry point and its package.")
    problem: str


class Modules(views.Page[views.Module]):
    failures: list[FailedPlugin] = Field(description="Every plug-in that is not loaded, on each page.")


@route("GET", "site", needs="viewer")
def get_site(site: Site) -> views.Site:
    """Show the site."""
    health = site.health()
    return views.Site(
        release=__version__,
        party_id=site.settings.party_id,
        slots=health.load.slots if health.load else site.settings.slots,
        free_slots=health.load.free if health.load else None,
        url=site.settings.base_url,
        problem=health.problem,
    )


@route("GET", "site/card", needs="viewer")
def get_card(site: Site) -> views.Card:
    """Show the public card that peers pin."""
    card = parties.card(site)
    return views.Card(card=card.model_dump(mode="json"), fingerprint=card.fingerprint)


@route("POST", "site/rotate", needs="admin")
def rotate_keys(site: Site) -> views.Card:
    """Give the site new keys, and show its new card.

    Each link is down until that peer has added the card with `replace`. The answer is 409 while a job is open whose
    messages may be sealed to the present key.
    """
    card = parties.rotate(site)
    return views.Card(card=card.model_dump(mode="json"), fingerprint=card.fingerprint)


@route("GET", "parties", needs="viewer")
def list_parties(site: Site, query: Paging) -> views.Page[views.Party]:
    """List the paired parties, and how their links are doing."""
    return query.page_of([_party(peer) for peer in parties.listing(site)])


@route("POST", "parties", statuses=(201,), needs="admin")
def add_party(site: Site, body: Pairing) -> views.Party:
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


@route("GET", "modules", needs="viewer")
def list_modules(site: Site, query: Paging) -> Modules:
    """List the installed modules, with their parameters and what their messages reveal."""
    page = query.page_of([_module(site.modules[name]) for name in sorted(site.modules)])
    failures = [FailedPlugin(plugin=failure.plugin, problem=failure.problem) for failure in site.plugin_failures]
    return Modules(**dict(page), failures=failures)


def _party(peer: parties.Peer) -> views.Party:
    link = views.Link(
        up=peer.link.up,
        problem=peer.link.problem,
        latency_ms=peer.link.latency_ms,
        slots=peer.link.load.slots if peer.link.load else None,
        free_slots=peer.link.load.free if peer.link.load else None,
    )
    return views.Party(
        party_id=peer.card.party_id, address=peer.card.address, fingerprint=peer.card.fingerprint, link=link
    )


def _module(module: Module) -> views.Module:
    return views.Module(
        name=module.name,
        version=module.version,
        summary=module.summary,
        roles=list(module.roles),
        built_in=module.built_in,
        inputs=list(module.inputs),
        takes_model=module.takes_model,
        data_outputs=module.data_outputs,
        gives_model=module.gives_model,
        parameters=module.parameters.model_json_schema(),
        messages=[views.Message(**vars(message)) for message in module.messages],
    )
