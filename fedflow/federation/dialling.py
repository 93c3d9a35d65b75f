"""Dial a peer's site, and say why that failed."""

import asyncio
import socket
import ssl
from contextlib import suppress
from typing import Any

from fedflow.federation import hello, identity
from fedflow.federation.channel import Channel
from fedflow.federation.identity import Card
from fedflow.federation.proxy import Proxy, tunnel
from fedflow.home import Home
from fedflow.spec.frames import FrameError
from fedflow.spec.link_faults import LinkFault

_PROBE_SECONDS = 6.0  # less than a peer waits for an answer


async def dial(home: Home, card: Card, proxy: Proxy | None, seconds: float) -> Channel:
    """A connection on which the card's site has said hello, and waits for this one's. Raises LinkFault."""
    context = identity.tls_context(home, server=False)
    context.load_verify_locations(cadata=card.der)
    deadline = asyncio.get_running_loop().time() + seconds
    channel = await _shake_hands(card, context, proxy, deadline)
    try:
        # OpenSSL would also pass a key that the pinned one has signed.
        if presented(channel) != card.der:
            raise LinkFault("wrong_key")
        await _hear(channel, deadline)
    except BaseException:
        channel.transport.abort()
        raise
    return channel


async def probe(home: Home, card: Card, proxy: Proxy | None) -> None:
    """Raises LinkFault. It hangs up before its own hello, so the peer never takes the connection for the link."""
    deadline = asyncio.get_running_loop().time() + _PROBE_SECONDS
    try:
        channel = await dial(home, card, proxy, _PROBE_SECONDS)
    except LinkFault as fault:
        if fault.code == "wrong_key":
            with suppress(LinkFault):
                fault = _whose(await _look(card, proxy, deadline), card)
        raise fault from None
    channel.transport.abort()


def presented(channel: Channel) -> bytes:
    der: bytes | None = channel.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
    return der or b""


async def _shake_hands(card: Card, context: ssl.SSLContext, proxy: Proxy | None, deadline: float) -> Channel:
    assert card.address is not None
    host, _, port = card.address.rpartition(":")
    through = await tunnel(proxy, card.address, deadline) if proxy else None
    place: dict[str, Any] = {"sock": through} if through else {"host": host.strip("[]"), "port": int(port)}
    try:
        async with asyncio.timeout_at(deadline):
            loop = asyncio.get_running_loop()
            _, channel = await loop.create_connection(Channel, ssl=context, server_hostname="", **place)
            return channel
    except (OSError, UnicodeError) as error:
        raise LinkFault(_code(error)) from error


def _code(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "wrong_key"
    if isinstance(error, ssl.SSLError) and error.reason in ("TLSV1_ALERT_PROTOCOL_VERSION", "UNSUPPORTED_PROTOCOL"):
        return "wrong_key"  # no site speaks an older TLS
    if isinstance(error, ssl.SSLError):
        return "cut" if isinstance(error, ssl.SSLEOFError) else "wrong_port"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "unknown_name"
    if isinstance(error, ConnectionRefusedError):
        return "nothing_listens"
    return "cut" if isinstance(error, ConnectionError) else "no_answer"


async def _hear(channel: Channel, deadline: float) -> None:
    try:
        async with asyncio.timeout_at(deadline):
            await hello.hear(channel)
    except hello.VersionGap as error:
        raise LinkFault("version_gap", str(error)) from error
    except FrameError as error:
        raise LinkFault("wrong_port") from error
    except TimeoutError as error:
        raise LinkFault("no_answer") from error
    except OSError as error:  # in TLS 1.3 a client learns only now that its own key was refused
        raise LinkFault("not_paired_back") from error


async def _look(card: Card, proxy: Proxy | None, deadline: float) -> bytes:
    """The certificate of whatever answers. It is not trusted, so it is shown no key and sent nothing."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    channel = await _shake_hands(card, context, proxy, deadline)
    try:
        return presented(channel)
    finally:
        channel.transport.abort()


def _whose(der: bytes, card: Card) -> LinkFault:
    issuer, party = identity.issuer_of(der)
    if party is None:
        return LinkFault("replaced_certificate", f"its issuer is {issuer[:100]!r}")
    if party == card.party_id:
        return LinkFault("unknown_key")
    return LinkFault("wrong_site", f"it claims to be party {party}")
