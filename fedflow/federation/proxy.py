"""Tunnel through an HTTP proxy with CONNECT. TLS runs inside the tunnel, so the proxy reads nothing."""

import asyncio
import base64
import re
import socket
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

from fedflow.spec.link_faults import LinkFault

_STATUS = re.compile(rb"HTTP/1\.[01] ([0-9]{3})\b")


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    credentials: bytes | None = field(repr=False)


def parse(url: str | None) -> Proxy | None:
    """`url` is the setting, which has been checked."""
    if url is None:
        return None
    parts = urlsplit(url)
    credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}") if parts.username else None
    return Proxy(parts.hostname or "", parts.port or 80, credentials)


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
