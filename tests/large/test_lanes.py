"""Two sites' mailboxes, joined by real connections over a socket pair."""

import asyncio
import hashlib
import os
import socket
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from fedflow.federation.channel import Channel
from fedflow.federation.connection import Connection
from fedflow.spec import frames
from fedflow.spec.frames import FrameError
from fedflow.store import journals
from tests.federation.test_mailboxes import GUEST, HOST, hand, letter, site


async def connect(end, party, mailboxes):
    _, channel = await asyncio.get_running_loop().create_connection(Channel, sock=end)
    connection = Connection(party, channel, mailboxes, on_message=None)
    mailboxes.forward = lambda _, address, contents: connection.carry(address, contents)
    return connection


@asynccontextmanager
async def linked(guest, host):
    near, far = socket.socketpair()
    runs = [asyncio.create_task(end.run()) for end in (await connect(near, 2, guest), await connect(far, 1, host))]
    try:
        async with asyncio.timeout(60):
            yield
    finally:
        for run in runs:
            run.cancel()
        await asyncio.gather(*runs, return_exceptions=True)


def numbered(sequence):
    return letter(GUEST, HOST)._replace(sequence=sequence)


def test_smaller_letters_pass_a_large_one_that_is_under_way_and_all_are_acknowledged(tmp_path):
    guest, host = site(tmp_path, 1), site(tmp_path, 2)
    bodies = [os.urandom(size) for size in (8_000_000, 600_000, 10)]

    async def exchange():
        async with linked(guest, host):
            hand(guest, numbered(0), None, bodies[0], step=2**20)
            while not list(tmp_path.glob("2/mail/*/*.partial")):
                await asyncio.sleep(0)
            for sequence in (1, 2):
                hand(guest, numbered(sequence), None, bodies[sequence], step=2**20)
            while list(guest.bound_for(2)):
                await asyncio.sleep(0.005)

    asyncio.run(exchange())
    assert [Path(host.path(numbered(sequence))).read_bytes() for sequence in range(3)] == bodies
    sent, received = (list(journals.read(next(tmp_path.glob(f"{party}/ledgers/*")))) for party in (1, 2))
    assert [line.sequence for line in received] == [2, 1, 0]
    digests = {(sequence, hashlib.sha256(body).hexdigest()) for sequence, body in enumerate(bodies)}
    assert [{(line.sequence, line.digest) for line in lines} for lines in (sent, received)] == [digests, digests]


def test_a_peer_that_begins_more_letters_than_there_are_lanes_loses_the_link_and_leaves_no_file(tmp_path):
    async def flood():
        near, far = socket.socketpair()
        with near:
            for sequence in range(5):
                near.sendall(frames.head({"op": "letter", "letter": numbered(sequence), "more": True}, 1) + b"x")
            await (await connect(far, 1, site(tmp_path, 2))).run()

    with pytest.raises(FrameError, match="over 4 messages at once"):
        asyncio.run(flood())
    assert not list(tmp_path.glob("2/mail/*/*"))
