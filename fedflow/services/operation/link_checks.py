"""The doctor's checks of one link: dial afresh from here, and have the peer dial back."""

import asyncio
from collections.abc import Iterator
from functools import partial

from pydantic import Field, ValidationError

from fedflow import __version__
from fedflow.federation import dialling, proxy
from fedflow.federation.identity import Card
from fedflow.services.site import Site
from fedflow.spec.addresses import ADDRESS
from fedflow.spec.errors import Unavailable
from fedflow.spec.health import Finding, Health
from fedflow.spec.link_faults import SENTENCES, LinkFault
from fedflow.spec.plan import Record

_HERE = "this site"


class DialledBack(Record):
    """What a peer found. It tells nothing of that peer's own network but the code."""

    version: str = Field(pattern=r"^[0-9A-Za-z.+!-]{1,40}$")
    address: str | None = Field(pattern=ADDRESS)  # on the asker's card, as the peer has pinned it
    fault: str | None = Field(max_length=40)


def dial_back(site: Site, card: Card) -> DialledBack:
    fault = _probe(site, card) if card.address else None
    return DialledBack(version=__version__, address=card.address, fault=fault.code if fault else None)


def examine(site: Site, health: Health, card: Card) -> list[Finding]:
    link = health.links.get(card.party_id)
    return [_outward(site, card), *(_inward(site, card) if link and link.up else _unlinked(site, health, card))]


def _probe(site: Site, card: Card) -> LinkFault | None:
    try:
        asyncio.run(dialling.probe(site.home, card, proxy.parse(site.settings.peer_proxy)))
    except LinkFault as fault:
        return fault
    return None


def _outward(site: Site, card: Card) -> Finding:
    found, peer = partial(Finding, subject="link", party_id=card.party_id, direction="out"), f"party {card.party_id}"
    if card.address is None:
        return found(level="ok", code="closed_by_design", message=f"{peer} only dials out")
    way = f"{card.address} through the proxy" if site.settings.peer_proxy else card.address
    if fault := _probe(site, card):
        message = f"dialling {way}: {fault.cause(_HERE, peer)}"
        return found(level="fault", code=fault.code, message=message, fix=fault.fix(_HERE, peer))
    return found(level="ok", code="ok", message=f"{_HERE} reaches {way}")


def _unlinked(site: Site, health: Health, card: Card) -> Iterator[Finding]:
    found, peer = partial(Finding, subject="link", party_id=card.party_id), f"party {card.party_id}"
    if site.settings.peer_address is None:
        yield found(direction="in", level="ok", code="closed_by_design", message=f"{_HERE} only dials out")
    else:
        message, fix = f"without a link, {peer} cannot be asked to dial back", "Mend the faults, then check again."
        yield found(direction="in", level="warning", code="not_checked", message=message, fix=fix)
    if card.address is None and site.settings.peer_address is None:
        fix = "Set peer_host, peer_port and peer_address at one of them, and add its new card at the other."
        yield found(level="fault", code="neither_listens", message="both sites only dial out", fix=fix)
    elif link := health.links.get(card.party_id):
        fix = f"Mend what is found here, and run `fedflow doctor` at {peer} too."
        yield found(level="fault", code="link_down", message=f"the link is down: {link.problem}", fix=fix)


def _inward(site: Site, card: Card) -> Iterator[Finding]:
    found, peer = partial(Finding, subject="link", party_id=card.party_id, direction="in"), f"party {card.party_id}"
    try:
        told = DialledBack.model_validate(site.ask(card.party_id, "link"))
    except (Unavailable, ValidationError) as error:
        message = error.message if isinstance(error, Unavailable) else f"the answer of {peer} is malformed"
        fix = f"Run `fedflow doctor` at {peer}. If it has no such command, upgrade fedflow there."
        yield found(level="warning", code="not_checked", message=message, fix=fix)
        return
    own = site.settings.peer_address
    if told.address != own and (told.fault or told.address is None):
        held = f"the address {told.address}" if told.address else "no address"
        message = f"{peer} has a card of {_HERE} with {held}, but {_HERE} {f'is at {own}' if own else 'only dials out'}"
        fix = f"Add the present card of {_HERE} at {peer}, with `fedflow party add`."
        yield found(level="fault" if own and told.fault else "warning", code="wrong_address", message=message, fix=fix)
    elif told.address is None:
        yield found(level="ok", code="closed_by_design", message=f"{_HERE} only dials out")
    elif told.fault is None:
        yield found(level="ok", code="ok", message=f"{peer} reaches {told.address}")
    elif told.fault in SENTENCES:
        fault = LinkFault(told.fault)
        message = f"{peer} dialling {told.address}: {fault.cause(peer, _HERE)}"
        yield found(level="fault", code=fault.code, message=message, fix=fault.fix(peer, _HERE))
    else:
        message = f"{peer} cannot dial {told.address}, for a reason that this release does not know"
        yield found(level="fault", code="unknown", message=message, fix=f"Run `fedflow doctor` at {peer}.")
    if told.version != __version__:
        message = f"{peer} runs fedflow {told.version} and {_HERE} {__version__}"
        fix = "The link works, but a job fails if its modules differ. Upgrade the older site."
        yield found(direction=None, level="warning", code="version_gap", message=message, fix=fix)
