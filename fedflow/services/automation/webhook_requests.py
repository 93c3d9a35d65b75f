"""Sign one event as Standard Webhooks 1.0 says, and post it.

Any part of an address but its host and port may be a credential, so no error's own text is passed on. Unlike
`requests`, `http.client` follows no redirect, logs no address, and takes no proxy or password from the environment.
"""

import base64
import hashlib
import hmac
import http.client
import json
import re
import secrets
import ssl
import string
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

from fedflow import __version__
from fedflow.spec.events import Event

TIMEOUT_SECONDS = 15
_PREFIX = "whsec_"


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)

    @property
    def id(self) -> str:
        """Leaves out the password, which can then be changed, and cannot be guessed from this."""
        return hashlib.sha256(re.sub(r"^(\w+://[^:/@]*):.*@", r"\1@", self.url).encode()).hexdigest()[:12]

    @property
    def parts(self) -> SplitResult | None:
        try:
            parts = urlsplit(self.url)
            # After a bare / or ? in a password, the user's name would be taken for the host.
            misread = "@" in parts.path + parts.query + parts.fragment
            return parts if parts.hostname and parts.port != 0 and not misread else None
        except ValueError:
            return None

    @property
    def origin(self) -> str:
        """The part that may be shown."""
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if (parts := self.parts) else "(not valid)"


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def read_secret(text: str) -> bytes | None:
    try:
        key = base64.b64decode(text.strip().removeprefix(_PREFIX), validate=True)
    except ValueError:
        return None
    return key if 24 <= len(key) <= 64 else None


def signature(key: bytes, message_id: str, timestamp: int, body: bytes) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")).decode()


def post(address: Address, key: bytes, event: Event, site_party: int | None, now: float) -> str | None:
    """Gives the problem, unless the receiver took the event."""
    data = event.model_dump(mode="json")
    body = json.dumps({"type": event.type, "timestamp": data["at"], "site": site_party, "data": data}).encode()
    subject = event.job_id or f"{event.at:%Y%m%d%H%M%S%f}"  # a restored site gives out the same ids again
    message_id = f"evt_{site_party or 0}_{event.id}_{subject}"
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"fedflow/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": signature(key, message_id, int(now), body),
    }
    if (parts := address.parts) is None:
        return "the address is not valid; check its port, and %-encode special characters in its password and path"
    try:
        status = _send(parts, headers, body)
    except TimeoutError:
        return f"no answer came within {TIMEOUT_SECONDS} s"
    except OSError as error:
        return f"the connection failed ({error.strerror or 'it was closed'})"
    except (http.client.HTTPException, ValueError):
        return "the address does not answer as an HTTP server"
    if 200 <= status < 300:
        return None
    return f"the answer was HTTP {status}" + (", and redirects are not followed" if 300 <= status < 400 else "")


def _send(parts: SplitResult, headers: dict[str, str], body: bytes) -> int:
    if parts.username is not None:
        credential = base64.b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))
        headers = {**headers, "Authorization": f"Basic {credential.decode()}"}
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme == "https":
        link: http.client.HTTPConnection = http.client.HTTPSConnection(host, timeout=TIMEOUT_SECONDS, context=_trust())
    else:
        link = http.client.HTTPConnection(host, timeout=TIMEOUT_SECONDS)
    with closing(link):
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        link.request("POST", quote(target, safe=string.punctuation), body, headers)
        with link.getresponse() as reply:
            return reply.status


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()  # reading the authorities' certificates is slow
