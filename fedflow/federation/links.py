"""Keep a connection to every paired site: dial those that can be dialled, and accept those that dial in.

Both ends present their key in the TLS handshake, and it must be the very one on a pinned card.
"""

import asyncio
import logging
import random
import ssl
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fedflow.federation import identity, streams
from fedflow.federation.connection import SILENCE_SECONDS, Connection, greet
from fedflow.federation.identity import Card
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.home import Home
from fedflow.spec.frames import FrameError
from fedflow.spec.health import LinkHealth, Load

log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0


class Links:
    """Used from the event loop's thread only, except that any thread may read `reachable`."""

    def __init__(
        self,
        home: Home,
        mailboxes: Mailboxes,
        on_message: Callable[[int, dict[str, Any]], None],
        on_change: Callable[[int], None],
    ) -> None:
        self.reachable: frozenset[int] = frozenset()
        self._home, self._mailboxes, self._on_message, self._on_change = home, mailboxes, on_message, on_change
        self._cards: dict[int, Card] = {}
        self._connections: defaultdict[int, list[Connection]] = defaultdict(list)  # the last is the one in use
        self._diallers: dict[int, asyncio.Task[None]] = {}
        self._problems: dict[int, str] = {}
        self._met: set[int] = set()
        self._load: Load | None = None
        self._accepting: ssl.SSLContext | None = None
        mailboxes.forward = self._carry

    async def listen(self, host: str, port: int) -> asyncio.Server:
        self._accepting = identity.tls_context(self._home, server=True)
        for card in self._cards.values():
            self._accepting.load_verify_locations(cadata=card.der)
        return await asyncio.start_server(
            self._accept, host, port, ssl=self._accepting, ssl_handshake_timeout=SILENCE_SECONDS, limit=streams.CHUNK
        )

    def set_cards(self, cards: dict[int, Card]) -> None:
        earlier, self._cards = self._cards, cards
        self._mailboxes.pinned_keys = {party: card.seal_key for party, card in cards.items()}
        for party in earlier.keys() | cards.keys():
            card = cards.get(party)
            if card == earlier.get(party):
                continue
            if dialler := self._diallers.pop(party, None):
                dialler.cancel()
            for connection in self._connections[party]:
                connection.close()
            if card is None:
                continue
            if self._accepting:
                self._accepting.load_verify_locations(cadata=card.der)
            self._problems[party] = "not dialled yet" if card.address else "it has no address, and has not dialled in"
            if card.address:
                self._diallers[party] = asyncio.create_task(self._keep_dialling(card, card.address))

    def set_load(self, load: Load) -> None:
        if load != self._load:
            self._load = load
            for party in self.reachable:
                self.send(party, {"op": "load", **load.model_dump()})

    def send(self, party: int, header: dict[str, Any]) -> None:
        """Dropped if the link is down: whoever needs it to arrive sends it again."""
        for connection in self._connections[party][-1:]:
            connection.send(header)

    def health(self) -> dict[int, LinkHealth]:
        return {
            party: LinkHealth(up=True, latency_ms=live[-1].latency_ms, load=live[-1].load)
            if (live := self._connections[party])
            else LinkHealth(up=False, problem=self._problems[party])
            for party in self._cards
        }

    def _carry(self, party: int, letter: Letter) -> None:
        for connection in self._connections[party][-1:]:
            connection.carry(letter)

    async def _keep_dialling(self, card: Card, address: str) -> None:
        context = identity.tls_context(self._home, server=False)
        context.load_verify_locations(cadata=card.der)
        host, _, port = address.rpartition(":")
        pause = _FIRST_PAUSE
        while True:
            if self._connections[card.party_id]:
                pause = _FIRST_PAUSE
                await asyncio.sleep(0.5)
                continue
            try:
                async with asyncio.timeout(SILENCE_SECONDS):
                    reader, writer = await asyncio.open_connection(
                        host.strip("[]"), int(port), ssl=context, server_hostname="", limit=streams.CHUNK
                    )
                await self._serve(reader, writer, [card])
                pause = _FIRST_PAUSE
            except (OSError, UnicodeError) as error:
                self._problems[card.party_id] = f"{address}: {_explain(error, card.party_id in self._met)}"
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
            pause = min(_LONGEST_PAUSE, pause * 2)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            await self._serve(reader, writer, list(self._cards.values()))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, allowed: list[Card]) -> None:
        """Raises OSError if the link never came up."""
        try:
            # OpenSSL would also pass a key that was once pinned, or one that a pinned key has signed.
            presented = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
            card = next((card for card in allowed if card.der == presented), None)
            if card is None:
                raise ssl.SSLCertVerificationError
            async with asyncio.timeout(SILENCE_SECONDS):
                await greet(reader, writer)
            if self._cards.get(card.party_id) == card:
                await self._use(Connection(card.party_id, (reader, writer), self._mailboxes, self._on_message))
        finally:
            writer.transport.abort()

    async def _use(self, connection: Connection) -> None:
        party = connection.party
        self._problems[party] = "the connection was closed"
        self._met.add(party)
        self._connections[party].append(connection)
        self._changed(party)
        try:
            await connection.run()
        except OSError as error:
            self._problems[party] = "it stopped answering" if isinstance(error, TimeoutError) else _lost(error)
        finally:
            self._connections[party].remove(connection)
            self._changed(party)

    def _changed(self, party: int) -> None:
        """Whatever was in flight may have been lost, so it is all sent again on the connection now in use."""
        was_up = party in self.reachable
        self.reachable = frozenset(party for party, live in self._connections.items() if live)
        if was_up != (party in self.reachable):
            log.info("The link to party %s is %s", party, f"down: {self._problems[party]}" if was_up else "up")
        if self._load:
            self.send(party, {"op": "load", **self._load.model_dump()})
        for letter in self._mailboxes.bound_for(party):
            self._carry(party, letter)
        self._on_change(party)


def _lost(error: OSError) -> str:
    return str(error) if isinstance(error, FrameError) else "the connection was closed"


def _explain(error: Exception, met_before: bool) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its key is not the one on its card"
    if isinstance(error, FrameError):
        return str(error)
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there; is its server running?"
    if isinstance(error, TimeoutError):
        return "no answer"
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return "that is not a port for peers"
    if isinstance(error, ssl.SSLError | ConnectionError):
        return "it closed the connection" + ("" if met_before else "; has it added this site's card?")
    return getattr(error, "strerror", None) or str(error)
