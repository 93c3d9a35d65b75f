"""Two sites that dial each other at the same moment, so that each sends on a connection of its own."""

import asyncio

from fedflow.federation import identity
from fedflow.federation.border import Border
from fedflow.federation.links import Links
from fedflow.federation.mailboxes import Mailboxes
from fedflow.home import Home
from fedflow.services.operation import parties
from fedflow.spec.health import Load
from fedflow.store.settings import Settings

FIRST_LOAD = Load(slots=2, free=2)


class End:
    def __init__(self, folder, party):
        home = Home.at(folder / str(party))
        self.party, self.card, self.heard, self.changes = party, parties.initialise(home, party, 0, None, None), [], []
        border = Border(home, Settings(party_id=party), {}, refuse=None)
        mailboxes = Mailboxes(home.root / "mail", party, identity.seal_key(home), border)
        self.links = Links(
            home, mailboxes, lambda _, header: self.heard.append(header), self.changes.append, None, {"module": party}
        )
        self.links.set_load(FIRST_LOAD)


async def until(probe):
    async with asyncio.timeout(20):
        while not probe():
            await asyncio.sleep(0.01)


async def check_both_ways(folder, check):
    one, two = End(folder, 1), End(folder, 2)
    async with await one.links.listen("127.0.0.1", 0) as first, await two.links.listen("127.0.0.1", 0) as second:
        for end, other, server in ((one, two, second), (two, one, first)):
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            end.links.set_cards({other.party: other.card.model_copy(update={"address": address})})
        try:
            await until(lambda: len(one.changes) == len(two.changes) == 2)
            await check(one, two)
            await check(two, one)
        finally:
            for end in (one, two):
                end.links.set_cards({})
            await until(lambda: not one.links.reachable and not two.links.reachable)


def test_each_end_knows_the_others_modules_and_every_change_of_its_load(tmp_path):
    async def check(end, other):
        def seen():
            return other.links.health()[end.party]

        await until(lambda: (seen().load, seen().modules) == (FIRST_LOAD, {"module": end.party}))
        for load in (Load(slots=2, free=0), Load(slots=3, free=1, queue="draining"), FIRST_LOAD):
            end.links.set_load(load)
            await until(lambda load=load: seen().load == load)

    asyncio.run(check_both_ways(tmp_path, check))


def test_each_end_gets_the_others_messages_once_and_in_order(tmp_path):
    async def check(end, other):
        for number in range(3):
            end.links.send(other.party, {"op": "ask", "number": number})
        await until(lambda: len(other.heard) >= 3)
        assert [header["number"] for header in other.heard] == [0, 1, 2]

    asyncio.run(check_both_ways(tmp_path, check))
