import asyncio

import pytest

from fedflow.federation.channel import Body, Channel
from fedflow.spec import frames
from fedflow.spec.frames import FrameError

HELLO = frames.head({"op": "hello"})


def fed(data, step):
    """A channel, and the task that gives it the data and then ends its connection."""
    channel = Channel()

    async def feed():
        for start in range(0, len(data), step):
            channel.data_received(data[start : start + step])
            await asyncio.sleep(0)
        channel.connection_lost(None)

    return channel, asyncio.create_task(feed())


@pytest.mark.parametrize("step", [1, 7, 12, 13, 40, 1000])
def test_frames_come_out_whole_however_their_bytes_are_cut(step):
    sent = [("a", b"first body"), ("b", b""), ("c", bytes(range(200))), ("d", b"")]
    data = HELLO + b"".join(frames.head({"op": op}, len(body)) + body for op, body in sent)
    received = []

    def take(header, size):
        body = bytearray()
        return Body(body.extend, lambda: received.append((header["op"], body)))

    async def listen():
        channel, _feeding = fed(data + frames.head({"op": "cut short"}, 5) + b"1234", step)
        assert await channel.greeting() == {"op": "hello"}
        await channel.serve(take)

    with pytest.raises(ConnectionResetError):
        asyncio.run(listen())
    assert received == sent


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (frames.head({"op": "hello"}, 1) + b"x", "a body where none belongs"),
        (frames.head({"op": "hello", "more": "x" * 3000})[:20], "does not speak"),
        (HELLO[:-1] + b"?", "not JSON"),
    ],
)
def test_a_greeting_is_short_json_with_no_body(data, fault):
    async def listen():
        channel, _feeding = fed(data, 1000)
        await channel.greeting()

    with pytest.raises(FrameError, match=fault):
        asyncio.run(listen())


def test_a_short_body_does_not_keep_the_bytes_that_came_with_it():
    channel, chunks = Channel(), []
    channel.data_received(frames.head({"op": "a"}, 1) + b"1" + frames.head({"op": "b"}, 9000) + bytes(9000))
    channel.connection_lost(None)
    with pytest.raises(ConnectionResetError):
        asyncio.run(channel.serve(lambda header, size: Body(chunks.append, lambda: None)))
    assert [len(chunk) for chunk in chunks] == [1, 9000]
    assert chunks[0].obj == b"1"
