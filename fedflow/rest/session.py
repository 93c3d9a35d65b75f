"""Find a site's address, and open a session that carries its token and trusts its certificate."""

import hashlib
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from fedflow import doorbell
from fedflow.home import Home
from fedflow.rest.replies import not_running
from fedflow.spec.addresses import is_loopback
from fedflow.spec.errors import Invalid

CONNECT_SECONDS = 10


def open_session(site: str | Home, token: str | None) -> tuple[requests.Session, str]:
    """Gives the site's address too. A home's own token wins over `token`."""
    url = _checked(site) if isinstance(site, str) else _address(site)
    if isinstance(site, Home) and site.token.exists():
        token = site.token.read_text("utf-8", "replace").strip()
    if token and not (token.isascii() and token.isprintable()):
        raise Invalid("The API token has characters that no token has. Copy it from keys/api.token in the home.")
    session = requests.Session()
    session.trust_env = isinstance(site, str) and not is_loopback(urlsplit(url).hostname or "")
    if token:
        session.auth = _Bearer(token)  # unlike a header, this is not replaced by an entry in ~/.netrc
    if isinstance(site, Home) and url.startswith("https:"):
        session.mount("https://", _Pinned(site))
        session.verify = False  # the pin takes the place of a name and an authority
    return session, url


class _Bearer(requests.auth.AuthBase):
    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


class _Pinned(HTTPAdapter):
    """Trusts exactly the certificate in a home's settings, which seldom names the local address that is dialled."""

    def __init__(self, home: Home) -> None:
        from fedflow.store import settings  # slow to import, and only HTTPS needs it

        name = settings.load(home).tls_certificate
        if name is None:
            raise Invalid(f"The server uses HTTPS, but {home.settings} has no tls_certificate. Use FEDFLOW_URL.")
        chain = (home.root / Path(name).expanduser()).read_text("ascii", "replace")
        first = chain.partition(ssl.PEM_HEADER)[2].partition(ssl.PEM_FOOTER)[0]
        self._digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(ssl.PEM_HEADER + first + ssl.PEM_FOOTER)).hexdigest()
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, assert_fingerprint=self._digest, **options)


def _address(home: Home) -> str:
    try:
        url = home.url_file.read_text().strip()
        # A killed server leaves its address behind, and another site may have taken the port since.
        doorbell.connect(home.socket, timeout=CONNECT_SECONDS).close()
    except PermissionError:
        raise Invalid(f"{home.root} belongs to another user. Use FEDFLOW_URL and FEDFLOW_TOKEN.") from None
    except OSError:
        raise not_running(home) from None
    return _checked(url)


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        requests.Request("GET", url).prepare()
        if parts.scheme in ("http", "https") and parts.hostname and not (parts.query or parts.fragment):
            return url.rstrip("/")
    except ValueError:
        pass
    raise Invalid(f"{url!r} is not a site's address. One looks like http://127.0.0.1:9380.")
