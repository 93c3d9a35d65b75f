"""Make, find and revoke named tokens."""

import hashlib
import secrets
import time

from fedflow.home import publish
from fedflow.services.callers import people
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, Invalid, NotFound
from fedflow.spec.findings import show
from fedflow.spec.people import OPERATOR, SITE, STRANGER, Role, Token
from fedflow.store import audit, tokens

_DAY = 86_400


def add(site: Site, name: str, role: Role, days: float, *, signing: bool = False) -> tuple[Token, str, str | None]:
    """Gives the secret too, which cannot be had again, and with `signing` a secret key."""
    if site.settings.standalone:
        raise Invalid("A standalone site has no sign-in, so it has no tokens. See `fedflow init`.")
    if name.lower() in (OPERATOR.name, SITE.name, STRANGER.name):
        raise Invalid(f"The audit log keeps the name {name} for its own use. Choose another.")
    secret, now = f"ff_{secrets.token_urlsafe(32)}", time.time()
    key = f"ffs_{secrets.token_urlsafe(32)}" if signing else None
    token = Token(name=name, role=role, created=now, created_by=people.current().name, expires=now + days * _DAY)
    with site.db.writing():
        if tokens.named(site.db, name):
            raise Conflict(f"The name {name} is taken. In the audit log a name means one token, so choose another.")
        tokens.add(site.db, token, _digest(secret))
        audit.record(site.db, "token.add", now, name=name, role=role, expires=token.expires, signing=signing)
        site.home.secret_key(name).unlink(missing_ok=True)  # left by a namesake that a restored database forgot
        if key:
            with publish(site.home.secret_key(name)) as file:
                file.write(key.encode())
    return token, secret, key


def revoke(site: Site, name: str) -> Token:
    if name == OPERATOR.name:
        raise Invalid("The operator's token is keys/api.token in the home. To end it, write a new secret there.")
    with site.db.writing():
        if (token := tokens.named(site.db, name)) is None:
            raise NotFound(f"There is no token {show(name)}. `fedflow token list` shows them.")
        if token.revoked is None:
            now = time.time()
            tokens.update(site.db, token := token.model_copy(update={"revoked": now}))
            audit.record(site.db, "token.revoke", now, name=name)
    site.home.secret_key(name).unlink(missing_ok=True)
    return token


def secret_key(site: Site, name: str) -> bytes | None:
    """Checking a signature takes the key itself, so it is kept with the site's keys and not in the database."""
    try:
        return site.home.secret_key(name).read_bytes()
    except FileNotFoundError:
        return None


def with_secret(site: Site, secret: str) -> Token | None:
    return tokens.with_digest(site.db, _digest(secret))


def _digest(secret: str) -> str:
    """A secret is 256 random bits, so a salt or a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
