"""Who may use a site's HTTP faces."""

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fedflow.services.callers import people, tokens
from fedflow.services.site import Site
from fedflow.spec.addresses import is_loopback
from fedflow.spec.errors import Forbidden, Unauthorized, Unavailable
from fedflow.spec.people import OPERATOR, Person, Token
from fedflow.store import audit, passes
from fedflow.store import tokens as stored

_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
SESSION_SECONDS = 12 * 3600
TICKET_SECONDS = 120


class WrongCredential(Unauthorized):
    """A token, a ticket or a signature was shown, and is not valid."""

    def __init__(self, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.name = name  # of the token, if it is known


@dataclass(frozen=True)
class Caller:
    """What a request says about where it comes from."""

    address: str
    scheme: str
    host: str | None
    origin: str | None
    authorization: str | None = field(repr=False)
    session: str | None = field(repr=False)  # the dashboard's cookie
    changes_state: bool
    scripted: bool  # it has a header that a page of another origin cannot add


def identify(site: Site, caller: Caller) -> Person | None:
    """None for a caller with neither a token nor a live session."""
    if site.settings.standalone:
        return OPERATOR
    scheme, _, given = (caller.authorization or "").strip().partition(" ")
    if scheme.lower() == "bearer" and given:
        return _token_holder(site, given)
    if caller.authorization or not caller.session:
        return None
    return _behind_pass(site, passes.holder(site.db, _digest(site, "session", caller.session), time.time()))


def admit(site: Site, caller: Caller, person: Person | None, *, public: bool, signed: bool = False) -> None:
    """Raises unless the caller may go on to a route, which then checks the role. A public one needs no credential."""
    if site.settings.standalone:
        _refuse_foreign_host(caller, site.settings.public_url)
        _refuse_foreign_origin(caller, site.settings.public_url)
        return
    if person is None and not public:
        if caller.session and not caller.authorization:
            raise Unauthorized("Your session has ended. Sign in again.")
        raise Unauthorized(
            "This site needs a token: one from `fedflow token add`, or keys/api.token in its home. "
            "Set FEDFLOW_TOKEN to it, or send the header `Authorization: Bearer TOKEN`. "
            "FATE's client signs its requests to /v1 instead, with the keys from `fedflow token add --signing`."
        )
    # A browser adds the cookie by itself, also for a page on another port of the same host. It never adds a token.
    if caller.changes_state and not caller.authorization and not signed:
        _refuse_foreign_origin(caller, site.settings.public_url)
        if not caller.scripted:
            raise Forbidden("Without a token, a request that changes anything needs the header X-Requested-With.")


def holder_of(token: Token) -> Person:
    """For a caller who has proved to have it. Raises if it has been revoked or has expired."""
    if (state := token.state(time.time())) != "active":
        raise WrongCredential(f"The token {token.name} is {state}. Ask an admin for a new one.", token.name)
    return Person(token.name, token.role)


def cookie_name(site: Site) -> str:
    """Cookies ignore ports, so two sites on one host need different names. Containers' homes can share a path."""
    which = repr((site.home.root, site.settings.party_id, site.settings.public_url))
    return f"fedflow_{hashlib.sha256(which.encode()).hexdigest()[:8]}"


def issue_ticket(site: Site) -> str:
    """A secret that can be put in an address, because it opens one session, and only for a short while."""
    return _issue(site, "ticket", TICKET_SECONDS)


def sign_in(site: Site, caller: Caller, token: str | None, ticket: str | None) -> str:
    """Gives the new session's secret. The rest of the request is done as its holder."""
    if token is not None:
        people.act_as(_token_holder(site, token))
    elif person := _behind_pass(site, passes.remove(site.db, _digest(site, "ticket", ticket or ""), time.time())):
        people.act_as(person)
    else:
        raise WrongCredential("That sign-in link was used already or is too old. Run `fedflow board` again.")
    with site.db.writing():
        audit.record(site.db, "sign_in", time.time(), address=caller.address, by="ticket" if token is None else "token")
        return _issue(site, "session", SESSION_SECONDS)


def sign_out(site: Site, caller: Caller) -> None:
    if caller.session and not site.settings.standalone:
        passes.remove(site.db, _digest(site, "session", caller.session), time.time())


def _issue(site: Site, kind: str, seconds: float) -> str:
    secret, now = secrets.token_urlsafe(32), time.time()
    passes.add(site.db, _digest(site, kind, secret), people.current().name, now, now + seconds)
    return secret


def _digest(site: Site, kind: str, secret: str) -> str:
    """Keyed by the operator's token, so that changing it ends every session."""
    return hmac.new(_token(site), f"{kind} {secret}".encode(errors="replace"), "sha256").hexdigest()


def _token(site: Site) -> bytes:
    try:
        return site.home.token.read_bytes().strip()
    except OSError as error:
        raise Unavailable("This site cannot read keys/api.token in its home. Restore that file.") from error


def _token_holder(site: Site, given: str) -> Person:
    own, given = _token(site), given.strip()
    if own and hmac.compare_digest(given.encode(errors="replace"), own):
        return OPERATOR
    if (token := tokens.with_secret(site, given)) is None:
        raise WrongCredential("That token is not this site's. Ask an admin for one, or use keys/api.token in its home.")
    return holder_of(token)


def _behind_pass(site: Site, name: str | None) -> Person | None:
    """Looked up at each use, so that a session or a ticket ends with its token."""
    if name == OPERATOR.name:
        return OPERATOR
    token = stored.named(site.db, name) if name else None
    return Person(token.name, token.role) if token and token.state(time.time()) == "active" else None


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
