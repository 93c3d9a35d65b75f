"""Check a request that is signed with a token's secret key, and that it comes only once."""

import hashlib
import hmac
import time
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from fedflow.services.callers import tokens
from fedflow.services.callers.access import WrongCredential, holder_of
from fedflow.services.site import Site
from fedflow.spec.people import Person
from fedflow.store import passes
from fedflow.store import tokens as stored

SKEW_SECONDS = 60
_REMEMBERED_SECONDS = 600  # far past the skew, in case the site's clock is set back


@dataclass(frozen=True)
class Signed:
    app_key: str  # the name of a token
    nonce: str
    sent: float  # by the sender's clock
    signature: str
    texts: Sequence[bytes]  # what may have been signed: spellings of one request, each with the first three values


def signer(site: Site, signed: Signed) -> Person:
    secret = tokens.secret_key(site, signed.app_key)
    given = signed.signature.encode(errors="replace")
    fits = [hmac.compare_digest(b64encode(hmac.digest(secret or b"", text, "sha1")), given) for text in signed.texts]
    token = stored.named(site.db, signed.app_key) if secret else None
    if token is None or not any(fits):
        raise WrongCredential(
            "The signature does not fit: the app key or the secret key is wrong or revoked, or the request was "
            "changed on its way. `fedflow token add --signing` makes a pair.",
            token.name if token else None,
        )
    person = holder_of(token)
    _use_once(site, signed)
    return person


def _use_once(site: Site, signed: Signed) -> None:
    digest = hashlib.sha256(f"nonce {signed.app_key} {signed.nonce}".encode()).hexdigest()
    _refuse_stale(signed)
    if passes.holder(site.db, digest, time.time()) is None:  # a repeat must not make writers wait
        with site.db.writing():
            _refuse_stale(signed)  # its turn may have been long in coming
            if passes.holder(site.db, digest, now := time.time()) is None:
                passes.add(site.db, digest, signed.app_key, now, now + _REMEMBERED_SECONDS)
                return
    raise WrongCredential("This signed request was received before. Sign each one with a new nonce.", signed.app_key)


def _refuse_stale(signed: Signed) -> None:
    if abs(ahead := signed.sent - time.time()) > SKEW_SECONDS:
        raise WrongCredential(
            f"The request was signed {abs(ahead):.0f} seconds {'ahead of' if ahead > 0 else 'behind'} the site's "
            f"clock, and {SKEW_SECONDS} are allowed. Check both clocks.",
            signed.app_key,
        )
