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
from functools import partial
from itertools import chain

from fedflow.federation import dialling, hello, identity, proxy
from fedflow.federation.channel import Channel, Header
from fedflow.federation.connection import SILENCE_SECONDS, Connection
from fedflow.federation.drafts import Contents
from fedflow.federation.identity import Card
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.home import Home
from fedflow.spec.errors import Invalid
from fedflow.spec.frames import FrameError
from fedflow.spec.health import LinkHealth, Load
from fedflow.spec.link_faults import LinkFault

log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0


class Links:
    """Used from the event loop's thread only, except that any thread may read `reachable`."""

    def __init__(
        self,
        home: Home,
        mailboxes: Mailboxes,
        on_message: Callable[[int, Header], None],
        on_change: Callable[[int], None],
        peer_proxy: str | None,
        module_versions: dict[str, int],
    ) -> None:
        self.reachable: frozenset[int] = frozenset()
        self._home, self._mailboxes, self._on_message, self._on_change = home, mailboxes, on_message, on_change
        self._cards: dict[int, Card] = {}
        self._connections: defaultdict[int, list[Connection]] = defaultdict(list)  # the last is the one in use
        self._diallers: dict[int, asyncio.Task[None]] = {}
        self._problems: dict[int, str] = {}
        self._proxy = proxy.parse(peer_proxy)
        self._module_versions = dict(sorted(module_versions.items()))  # their order would hint at the names
        self._own_keys: bytes | None = None
        self._load: Load | None = None
        self._accepting: ssl.SSLContext | None = None
        mailboxes.forward = self._carry

    async def listen(self, host: str, port: int) -> asyncio.Server:
        self._accepting = identity.tls_context(self._home, server=True)
        for card in self._cards.values():
            self._accepting.load_verify_locations(cadata=card.der)
        return await asyncio.get_running_loop().create_server(
            partial(Channel, self._accept), host, port, ssl=self._accepting, ssl_handshake_timeout=SILENCE_SECONDS
        )

    def set_cards(self, cards: dict[int, Card]) -> None:
        rotated = self._follow_own_keys()
        earlier, self._cards = self._cards, cards
        self._mailboxes.pinned_keys = {party: card.seal_key for party, card in cards.items()}
        for party in earlier.keys() | cards.keys():
            card = cards.get(party)
            if card == earlier.get(party) and not rotated:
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
                self._diallers[party] = asyncio.create_task(self._keep_dialling(card))

    def set_load(self, load: Load) -> None:
        """Told on every connection: when two sites dial at once, each may use another of the two as its last."""
        if load != self._load:
            self._load = load
            for connection in chain.from_iterable(self._connections.values()):
                self._tell_load(connection)

    def send(self, party: int, header: Header) -> None:
        """Dropped if the link is down: whoever needs it to arrive sends it again."""
        for connection in self._connections[party][-1:]:
            connection.send(header)

    def health(self) -> dict[int, LinkHealth]:
        return {
            party: LinkHealth(up=True, latency_ms=live[-1].latency_ms, load=live[-1].load, modules=live[-1].modules)
            if (live := self._connections[party])
            else LinkHealth(up=False, problem=self._problems[party])
            for party in self._cards
        }

    def _tell_load(self, connection: Connection) -> None:
        if self._load:
            connection.send({"op": "load", **self._load.model_dump()})

    def _carry(self, party: int, letter: Letter, contents: Contents | None = None) -> None:
        for connection in self._connections[party][-1:]:
            connection.carry(letter, contents)

    def _follow_own_keys(self) -> bool:
        """Whether they have changed, so that every connection must be made anew."""
        try:
            text = identity.key_file(self._home).read_bytes()
        except OSError:  # a standalone site may have none
            return False
        if text == self._own_keys:
            return False
        self._own_keys = text
        try:
            self._mailboxes.key = identity.seal_key(self._home)
            if self._accepting:
                self._accepting.load_cert_chain(identity.key_file(self._home))
        except (OSError, Invalid) as error:
            log.error("This site's keys cannot be read: %s", error)
            return False
        return True

    async def _keep_dialling(self, card: Card) -> None:
        party, pause = card.party_id, _FIRST_PAUSE
        while True:
            if self._connections[party]:
                pause = _FIRST_PAUSE
                await asyncio.sleep(0.5)
                continue
            try:
                channel = await dialling.dial(self._home, card, self._proxy, SILENCE_SECONDS)
            except LinkFault as fault:
                self._problems[party] = f"{card.address}: {fault.cause('this site', f'party {party}')}"
            except OSError:
                self._problems[party] = "this site's keys cannot be read"
            else:
                hello.say(channel)
                await self._use(card, channel)
                pause = _FIRST_PAUSE
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
            pause = min(_LONGEST_PAUSE, pause * 2)

    async def _accept(self, channel: Channel) -> None:
        with suppress(OSError, asyncio.CancelledError):
            # OpenSSL would also pass a key that was once pinned, or one that a pinned key has signed.
            presented = dialling.presented(channel)
            if card := next((card for card in self._cards.values() if card.der == presented), None):
                hello.say(channel)
                async with asyncio.timeout(SILENCE_SECONDS):
                    await hello.hear(channel)
                if self._cards.get(card.party_id) == card:
                    await self._use(card, channel)
        channel.transport.abort()

    async def _use(self, card: Card, channel: Channel) -> None:
        party = card.party_id
        connection = Connection(party, channel, self._mailboxes, self._on_message)
        self._problems[party] = "the connection was closed"
        self._connections[party].append(connection)
        connection.send({"op": "modules", "modules": self._module_versions})
        self._tell_load(connection)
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
        for letter in self._mailboxes.bound_for(party):
            self._carry(party, letter)
        self._on_change(party)


def _lost(error: OSError) -> str:
    return str(error) if isinstance(error, FrameError) else "the connection was closed"
