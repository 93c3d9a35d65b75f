"""Replace a site's keys, so that they and the audit log agree wherever it is cut short.

The new keys are first staged in a file of their own. The audit entry commits the rotation, and `settle` then moves
the file into place, or drops it if there is no entry.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.store import audit, peers
from fedflow.store.database import Database

ACTION = "key.rotate"
_SIGNED = ("old_key", "new_key", "old_seal_key", "new_seal_key", "old_fingerprint", "new_fingerprint")


def stage(db: Database, home: Home, party: int, now: float) -> None:
    """Call `settle` once the transaction has committed."""
    with db.writing():
        settle(db, home)
        old, new = identity.read(home), identity.generate(party)
        details: dict[str, str] = {}
        for age, keys in (("old", old), ("new", new)):
            card = keys.card(party, None)
            details |= {f"{age}_key": keys.public, f"{age}_seal_key": card.seal_key}
            details[f"{age}_fingerprint"] = card.fingerprint
        identity.write(_staged(home), new)
        audit.record(db, ACTION, now, **details, signature=old.signing.sign(_statement(details)).hex())


def settle(db: Database, home: Home) -> None:
    if not _staged(home).exists():
        return
    with db.writing():  # waits for a rotation that is under way
        if not _staged(home).exists():
            return
        keys, entry = identity.parse(_staged(home).read_bytes()), peers.newest_entry(db, ACTION)
        if entry and entry["details"]["new_key"] == keys.public:
            identity.install(home, keys)
        _staged(home).unlink()


def is_endorsed(details: Mapping[str, Any]) -> bool:
    """Whether the old key that an audit entry names has signed it."""
    try:
        old = Ed25519PublicKey.from_public_bytes(bytes.fromhex(details["old_key"]))
        old.verify(bytes.fromhex(details["signature"]), _statement(details))
    except (InvalidSignature, KeyError, TypeError, ValueError):
        return False
    return True


def _statement(details: Mapping[str, Any]) -> bytes:
    return json.dumps(["fedflow key rotation 1", *(details[name] for name in _SIGNED)]).encode()


def _staged(home: Home) -> Path:
    return home.keys / "next.pem"
