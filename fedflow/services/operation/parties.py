"""Give a site its identity, and pair it with others."""

import secrets
import socket
import time
from dataclasses import dataclass

from fedflow.federation import identity, rotation
from fedflow.federation.identity import Card
from fedflow.home import Home, publish
from fedflow.services.site import Site
from fedflow.spec.addresses import is_loopback
from fedflow.spec.errors import Conflict, Invalid
from fedflow.spec.health import LinkHealth
from fedflow.spec.job import Job
from fedflow.store import audit, jobs, lifecycle, peers, settings, variables


@dataclass(frozen=True)
class Peer:
    card: Card
    link: LinkHealth


def initialise(
    home: Home,
    party_id: int,
    port: int | None,
    peer_port: int | None,
    peer_address: str | None,
    *,
    listens: bool = True,
) -> Card:
    """Make a home a paired site. `peer_address` is the HOST or HOST:PORT that peers dial; by default, loopback.

    What is None comes from the settings, if they have it.
    """
    if (present := settings.in_file(home).get("party_id")) is not None:
        raise Conflict(f"{home.root} is already the site of party {present}. Edit {home.settings} to change it.")
    if (exported := variables.read(settings.Settings.model_fields).get("party_id")) not in (None, str(party_id)):
        raise Invalid(f"FEDFLOW_PARTY_ID is {exported}, so the server would not run as party {party_id}.")
    earlier = settings.load(home, {"party_id": party_id, "port": port})
    if Site.is_served(home):
        raise Conflict(f"A standalone server is running in {home.root}. Stop it first.")
    listener = _listener(earlier, peer_port, peer_address) if listens else {"peer_port": None, "peer_address": None}
    chosen = settings.check({**earlier.model_dump(exclude_unset=True), "port": earlier.port, **listener})
    identity.create(home, party_id)
    with publish(home.token) as file:
        file.write(f"ff_{secrets.token_urlsafe(32)}\n".encode())
    settings.save(home, chosen)
    return identity.own_card(home, chosen)


def card(site: Site) -> Card:
    rotation.settle(site.db, site.home)
    return identity.own_card(site.home, site.settings)


def rotate(site: Site) -> Card:
    """Give the site new keys. Its links stay down until each peer has added the new card."""
    party = card(site).party_id
    with site.db.writing():
        for job in _open_jobs(site):
            if not job.coordinating and _may_relay(job):
                raise Conflict(
                    f"Job {job.id} may have messages on their way that are sealed to the present key. "
                    "Wait until it ends, or stop it."
                )
        rotation.stage(site.db, site.home, party, time.time())
    new = card(site)
    site.wake()
    return new


def add(site: Site, value: object, *, replace: bool = False) -> Card:
    """Pin a peer's card. A new address is taken as it is; a new key for a known party needs `replace`."""
    own, new = card(site), identity.parse_card(value)
    if new.party_id == own.party_id or new.certificate == own.certificate:
        raise Invalid(f"That card has this site's own party id or key ({own.party_id}). Add the other site's card.")
    with site.db.writing():
        pinned = identity.pinned(site.db)
        for known in pinned.values():
            if known.party_id != new.party_id and known.certificate == new.certificate:
                raise Conflict(f"That key already belongs to party {known.party_id}.")
            if known.party_id == new.party_id and known.fingerprint != new.fingerprint and not replace:
                raise Conflict(
                    f"Party {new.party_id} is pinned to the key {known.fingerprint}, and this card has "
                    f"{new.fingerprint}. Confirm the change with that party, then add it with `replace`."
                )
        if (old := pinned.get(new.party_id)) != new:
            now, details = time.time(), {"fingerprint": new.fingerprint, "replaces": old and old.fingerprint}
            peers.put(site.db, new.party_id, new.model_dump_json(), now)
            audit.record(site.db, "party.add", now, party_id=new.party_id, address=new.address, **details)
            if old is None or old.seal_key != new.seal_key:
                _pass_on_seal_key(site, new, now)
    site.wake()
    return new


def listing(site: Site) -> list[Peer]:
    health = site.health()
    unknown = LinkHealth(up=False, problem=health.problem or "not dialled yet")
    return [Peer(known, health.links.get(known.party_id, unknown)) for known in identity.pinned(site.db).values()]


def _open_jobs(site: Site) -> list[Job]:
    return list(jobs.load(site.db, lifecycle.open_jobs(site.db)).values())


def _may_relay(job: Job) -> bool:
    return job.status.outcome is None and len(job.plan.parties) > 2


def _pass_on_seal_key(site: Site, new: Card, now: float) -> None:
    """A job's other sites learn the key from its plan, so the plans that have not left yet get the new one."""
    for job in _open_jobs(site):
        unsent = job.coordinating and not any(follower.told for follower in job.status.followers.values())
        if unsent and _may_relay(job) and new.party_id in job.plan.seal_keys:
            plan = job.plan.model_copy(update={"seal_keys": {**job.plan.seal_keys, new.party_id: new.seal_key}})
            jobs.put_documents(site.db, job.id, jobs.documents(site.db, job.id).model_copy(update={"plan": plan}))
            jobs.save(site.db, job, job, now)  # a new version makes the scheduler read it again


def _listener(earlier: settings.Settings, peer_port: int | None, peer_address: str | None) -> dict[str, object]:
    host, dialled_port = _split(peer_address or earlier.peer_address or "127.0.0.1")
    peer_port = peer_port or earlier.peer_port or dialled_port or _free_port(earlier.port)
    if peer_port == earlier.port:
        raise Invalid("The API and the listener for peers need different ports.")
    everywhere = "::" if host.startswith("[") else "0.0.0.0"
    fitting = host.strip("[]") if is_loopback(host) else everywhere
    return {
        "peer_host": earlier.peer_host if "peer_host" in earlier.model_fields_set else fitting,
        "peer_port": peer_port,
        "peer_address": f"{host}:{dialled_port or peer_port}",
    }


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
