"""Who may use a site's HTTP faces."""

import hmac
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from fedflow.services.site import Site
from fedflow.spec.errors import Forbidden, Unauthorized, Unavailable
from fedflow.store.settings import is_loopback

_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class Caller:
    """What a request says about where it comes from: its scheme, and three headers."""

    scheme: str
    host: str | None
    origin: str | None
    authorization: str | None


def admit(site: Site, caller: Caller, *, public: bool) -> None:
    """Raises unless the caller may go on. A public route needs no credential."""
    if site.settings.standalone:
        _refuse_foreign(caller, site.settings.public_url)
    elif not public:
        _require_token(site, caller)


def _require_token(site: Site, caller: Caller) -> None:
    scheme, _, given = (caller.authorization or "").strip().partition(" ")
    if scheme.lower() != "bearer" or not given:
        raise Unauthorized(
            "This site needs its token, which is in keys/api.token in its home. "
            "Set FEDFLOW_TOKEN to it, or send the header `Authorization: Bearer TOKEN`."
        )
    try:
        token = site.home.token.read_bytes().strip()
    except OSError as error:
        raise Unavailable("This site cannot read keys/api.token in its home. Restore that file.") from error
    if not hmac.compare_digest(given.strip().encode(errors="replace"), token):
        raise Unauthorized("That token is not this site's. Use the one in keys/api.token in its home.")


def _refuse_foreign(caller: Caller, public_url: str | None) -> None:
    """With no credential to ask for, this is what keeps other sites' pages out, also when they rebind a name."""
    public = urlsplit(public_url or "")
    host = (caller.host or "localhost").lower()  # every browser sends one
    parts = _AUTHORITY.fullmatch(host)
    if not parts or not (is_loopback(parts[1]) or parts[1].strip("[]") == public.hostname):
        raise Forbidden(
            "A standalone site answers only under a loopback name, such as 127.0.0.1, or the host of its public_url."
        )
    own = {_origin(caller.scheme, host)}
    if public_url:  # a proxy may change the scheme and the host on the way
        own.add(_origin(public.scheme, public.netloc))
    if caller.origin is not None and caller.origin.lower() not in own:
        raise Forbidden("A standalone site refuses requests from pages of another origin.")


def _origin(scheme: str, authority: str) -> str:
    return f"{scheme}://{authority.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ''))}"
