"""Give a site its identity, and pair it with others."""

import secrets
import socket
import time
from dataclasses import dataclass

from fedflow.federation import identity
from fedflow.federation.identity import Card
from fedflow.home import Home, publish
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, Invalid
from fedflow.spec.health import LinkHealth
from fedflow.store import peers, settings


@dataclass(frozen=True)
class Peer:
    card: Card
    link: LinkHealth


def initialise(home: Home, party_id: int, port: int, peer_port: int | None, peer_address: str | None) -> Card:
    """Make a home a paired site. `peer_address` is the HOST or HOST:PORT that peers dial; by default, loopback."""
    earlier = settings.load(home)
    if earlier.party_id is not None:
        raise Conflict(
            f"{home.root} is already the site of party {earlier.party_id}. Edit {home.settings} to change it."
        )
    if Site.is_served(home):
        raise Conflict(f"A standalone server is running in {home.root}. Stop it first.")
    host, dialled_port = _split(peer_address or "127.0.0.1")
    peer_port = peer_port or dialled_port or _free_port(port)
    if peer_port == port:
        raise Invalid("The API and the listener for peers need different ports.")
    everywhere = "::" if host.startswith("[") else "0.0.0.0"
    chosen = settings.check(
        {
            **earlier.model_dump(exclude_unset=True),
            "party_id": party_id,
            "port": port,
            "peer_host": host.strip("[]") if settings.is_loopback(host) else everywhere,
            "peer_port": peer_port,
            "peer_address": f"{host}:{dialled_port or peer_port}",
        }
    )
    identity.create(home, party_id)
    with publish(home.token) as file:
        file.write(f"ff_{secrets.token_urlsafe(32)}\n".encode())
    settings.save(home, chosen)
    return identity.own_card(home, chosen)


def card(site: Site) -> Card:
    return identity.own_card(site.home, site.settings)


def add(site: Site, value: object, *, replace: bool = False) -> Card:
    """Pin a peer's card. A new address is taken as it is; a new key for a known party needs `replace`."""
    own, new = card(site), identity.parse_card(value)
    if new.party_id == own.party_id or new.certificate == own.certificate:
        raise Invalid(f"That card has this site's own party id or key ({own.party_id}). Add the other site's card.")
    with site.db.writing():
        for known in identity.pinned(site.db).values():
            if known.party_id != new.party_id and known.certificate == new.certificate:
                raise Conflict(f"That key already belongs to party {known.party_id}.")
            if known.party_id == new.party_id and known.fingerprint != new.fingerprint and not replace:
                raise Conflict(
                    f"Party {new.party_id} is pinned to the key {known.fingerprint}, and this card has "
                    f"{new.fingerprint}. Confirm the change with that party, then add it with `replace`."
                )
        peers.put(site.db, new.party_id, new.model_dump_json(), time.time())
    site.wake()
    return new


def listing(site: Site) -> list[Peer]:
    health = site.health()
    unknown = LinkHealth(up=False, problem=health.problem or "not dialled yet")
    return [Peer(known, health.links.get(known.party_id, unknown)) for known in identity.pinned(site.db).values()]


def _split(address: str) -> tuple[str, int | None]:
    host, _, port = address.rpartition(":")
    if host and port.isascii() and port.isdigit():
        if not 0 < int(port) < 65536:
            raise Invalid(f"The port in {address!r} must be from 1 to 65535.")
        return host, int(port)
    return address, None


def _free_port(taken: int) -> int:
    """Below the range that the system hands to outgoing connections, so that it is still free at the next start."""
    for _ in range(200):
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port != taken:
            return port
    raise Conflict("No free port was found for peers. Choose one with --peer-port.")
