"""Who may use a site's HTTP faces."""

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from fedflow.services.site import Site
from fedflow.spec.errors import Forbidden, Unauthorized, Unavailable
from fedflow.store import passes
from fedflow.store.settings import is_loopback

_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
Role = Literal["viewer", "submitter", "admin"]  # each may do all that those before it may
SESSION_SECONDS = 12 * 3600
TICKET_SECONDS = 120


@dataclass(frozen=True)
class Caller:
    """What a request says about where it comes from."""

    scheme: str
    host: str | None
    origin: str | None
    authorization: str | None
    session: str | None  # the dashboard's cookie
    changes_state: bool
    scripted: bool  # it has a header that a page of another origin cannot add


def admit(site: Site, caller: Caller, *, public: bool) -> None:
    """Raises unless the caller may go on. A public route needs no credential."""
    if site.settings.standalone:
        _refuse_foreign_host(caller, site.settings.public_url)
        _refuse_foreign_origin(caller, site.settings.public_url)
        return
    if not public:
        _require_credential(site, caller)
    # A browser adds the cookie by itself, also for a page on another port of the same host. It never adds a token.
    if caller.changes_state and not caller.authorization:
        _refuse_foreign_origin(caller, site.settings.public_url)
        if not caller.scripted:
            raise Forbidden("Without a token, a request that changes anything needs the header X-Requested-With.")


def is_signed_in(site: Site, caller: Caller) -> bool:
    try:
        if not site.settings.standalone:
            _require_credential(site, caller)
    except Unauthorized:
        return False
    return True


def cookie_name(site: Site) -> str:
    """Cookies ignore ports, so two sites on one host need different names."""
    return f"fedflow_{hashlib.sha256(bytes(site.home.root)).hexdigest()[:8]}"


def issue_ticket(site: Site) -> str:
    """A secret that can be put in an address, because it opens one session, and only for a short while."""
    return _issue(site, "ticket", TICKET_SECONDS)


def sign_in(site: Site, token: str | None, ticket: str | None) -> str:
    """Gives the new session's secret."""
    if token is not None:
        _check_token(site, token)
    elif not passes.remove(site.db, _digest(site, "ticket", ticket or ""), time.time()):
        raise Unauthorized("That sign-in link was used already or is too old. Run `fedflow board` again.")
    return _issue(site, "session", SESSION_SECONDS)


def sign_out(site: Site, caller: Caller) -> None:
    if caller.session and not site.settings.standalone:
        passes.remove(site.db, _digest(site, "session", caller.session), time.time())


def _issue(site: Site, kind: str, seconds: float) -> str:
    secret, now = secrets.token_urlsafe(32), time.time()
    passes.add(site.db, _digest(site, kind, secret), now, now + seconds)
    return secret


def _digest(site: Site, kind: str, secret: str) -> str:
    """Keyed by the token, so that changing the token ends every session."""
    return hmac.new(_token(site), f"{kind} {secret}".encode(errors="replace"), "sha256").hexdigest()


def _token(site: Site) -> bytes:
    try:
        return site.home.token.read_bytes().strip()
    except OSError as error:
        raise Unavailable("This site cannot read keys/api.token in its home. Restore that file.") from error


def _require_credential(site: Site, caller: Caller) -> None:
    scheme, _, given = (caller.authorization or "").strip().partition(" ")
    if scheme.lower() == "bearer" and given:
        _check_token(site, given)
    elif caller.authorization or not caller.session:
        raise Unauthorized(
            "This site needs its token, which is in keys/api.token in its home. "
            "Set FEDFLOW_TOKEN to it, or send the header `Authorization: Bearer TOKEN`."
        )
    elif not passes.is_valid(site.db, _digest(site, "session", caller.session), time.time()):
        raise Unauthorized("Your session has ended. Sign in again.")


def _check_token(site: Site, given: str) -> None:
    token = _token(site)
    if not token or not hmac.compare_digest(given.strip().encode(errors="replace"), token):
        raise Unauthorized("That token is not this site's. Use the one in keys/api.token in its home.")


def _refuse_foreign_host(caller: Caller, public_url: str | None) -> None:
    """With no credential to ask for, this is what keeps out a page that rebinds its name to loopback."""
    parts = _AUTHORITY.fullmatch((caller.host or "localhost").lower())  # every browser sends one
    if not parts or not (is_loopback(parts[1]) or parts[1].strip("[]") == urlsplit(public_url or "").hostname):
        raise Forbidden(
            "A standalone site answers only under a loopback name, such as 127.0.0.1, or the host of its public_url."
        )


def _refuse_foreign_origin(caller: Caller, public_url: str | None) -> None:
    own = {_origin(caller.scheme, caller.host or "localhost")}
    if public_url:  # a proxy may change the scheme and the host on the way
        public = urlsplit(public_url)
        own.add(_origin(public.scheme, public.netloc))
    if caller.origin is not None and caller.origin.lower() not in own:
        raise Forbidden("This site refuses requests from pages of another origin. Behind a proxy, set public_url.")


def _origin(scheme: str, authority: str) -> str:
    return f"{scheme}://{authority.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ''))}"
