"""Tunnel through an HTTP proxy with CONNECT. TLS runs inside the tunnel, so the proxy reads nothing."""

import asyncio
import base64
import re
import socket
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from fedflow.spec.errors import Invalid
from fedflow.spec.link_faults import LinkFault

_URL = re.compile(r"http://(?:([^/?#\s]*)@)?(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]{1,253}):([0-9]{1,5})/?")
_STATUS = re.compile(rb"HTTP/1\.[01] ([0-9]{3})\b")


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    credentials: bytes | None = field(repr=False)


def parse(url: str | None) -> Proxy | None:
    """The error quotes nothing, since any part of a mistyped URL may be the password."""
    if url is None:
        return None
    found = _URL.fullmatch(url)
    if not found or not 0 < int(found[3]) < 65536:
        raise Invalid(
            "peer_proxy must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT. "
            "In the user and password, percent-encode spaces and each of / ? # %."
        )
    user, _, password = (found[1] or "").partition(":")
    return Proxy(found[2].strip("[]"), int(found[3]), unquote_to_bytes(f"{user}:{password}") if found[1] else None)


async def tunnel(proxy: Proxy, address: str, deadline: float) -> socket.socket:
    """A socket that leads to `address`, by that time of the event loop. Raises LinkFault."""
    try:
        async with asyncio.timeout_at(deadline):
            reader, writer = await asyncio.open_connection(proxy.host, proxy.port)
    except (OSError, UnicodeError):
        raise LinkFault("proxy_unreachable") from None
    try:
        writer.write(_request(proxy, address))
        try:
            async with asyncio.timeout_at(deadline):
                reply = await reader.readuntil(b"\r\n\r\n")
        except TimeoutError:
            raise LinkFault("proxy_no_route", "it did not answer in time") from None
        except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            raise LinkFault("proxy_unreachable") from None
        _check(reply)
        # A TLS client speaks first, so nothing of the peer's is left behind in the reader.
        through: socket.socket = writer.get_extra_info("socket").dup()
        return through
    finally:
        writer.transport.abort()


def _request(proxy: Proxy, address: str) -> bytes:
    lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}"]
    if proxy.credentials:
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(proxy.credentials).decode()}")
    return "\r\n".join([*lines, "", ""]).encode()


def _check(reply: bytes) -> None:
    """Only the status is kept, because a proxy may echo the request."""
    if not (found := _STATUS.match(reply)):
        raise LinkFault("proxy_unreachable")
    status = int(found[1])
    if status // 100 != 2:
        code = "proxy_sign_in" if status == 407 else "proxy_no_route" if status in (502, 503, 504) else "proxy_refused"
        raise LinkFault(code, f"HTTP {status}")
