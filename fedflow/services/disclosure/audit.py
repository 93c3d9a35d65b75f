"""Sign, export and verify the audit log."""

import json
from collections.abc import Iterator

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fedflow.federation import identity, rotation
from fedflow.home import publish
from fedflow.services.disclosure import audit_proof
from fedflow.services.disclosure.audit_proof import CHECKPOINT, START, Mark, Verdict
from fedflow.services.site import Site
from fedflow.store import audit


def sign_due(site: Site, epoch: int, now: float) -> None:
    if audit.head(site.db) not in (START, _last_signed(site)):
        sign(site, now, epoch)


def sign(site: Site, now: float, epoch: int | None = None) -> Mark:
    """End the log with a checkpoint, unless it ends with the site's last one, and give that entry's mark.

    Each names the one before as the home remembers it, so signing a log that was tampered with does not clear it.
    """
    with site.fenced(epoch):
        key, follows = _key(site), _last_signed(site)
        head = Mark(*audit.head(site.db))
        if head == follows:
            return head
        signature = key.sign(audit_proof.statement(head, follows, now)).hex()
        public = key.public_key().public_bytes_raw().hex()
        audit.record(site.db, CHECKPOINT, now, key=public, follows=follows, signature=signature)
        mark = Mark(*audit.head(site.db))
    with publish(site.home.last_signed) as file:
        file.write(json.dumps(mark).encode())
    return mark


def export(site: Site, now: float) -> Iterator[bytes]:
    """Signs at once, and reads the log as the lines are asked for."""
    rows = audit.up_to(site.db, sign(site, now).number)
    return (json.dumps(row).encode() + b"\n" for row in rows)


def verify(site: Site, now: float, earlier: Mark | None, card: identity.Card | None) -> Verdict:
    """Without a card, the log must be signed by the site's present key."""
    lines = export(site, now)
    known = audit_proof.key_on(card) if card else identity.signing_key(site.home).public_key().public_bytes_raw().hex()
    return audit_proof.verify(lines, earlier, known)


def is_in_step(site: Site) -> bool:
    """Whether the checkpoint that the home remembers is among the database's latest."""
    mark = _last_signed(site)
    return mark is None or any((e.number, e.digest) == mark for e in audit.newest(site.db, CHECKPOINT, 0, 100)[0])


def _key(site: Site) -> Ed25519PrivateKey:
    if site.settings.standalone:
        identity.create(site.home, 0)
    else:
        rotation.settle(site.db, site.home)
    return identity.signing_key(site.home)


def _last_signed(site: Site) -> Mark | None:
    try:
        return Mark(*json.loads(site.home.last_signed.read_bytes()))
    except FileNotFoundError:
        return None
