"""The first frame from each end of a connection, which says what it speaks."""

import asyncio

from fedflow.federation import streams
from fedflow.spec import frames
from fedflow.spec.frames import FrameError

PROTOCOL = 1
OLDEST_PROTOCOL = 1  # that this release still speaks


class VersionGap(FrameError):
    pass


def say(writer: asyncio.StreamWriter) -> None:
    writer.write(frames.head({"op": "hello", "protocol": PROTOCOL, "oldest": OLDEST_PROTOCOL}))


async def hear(reader: asyncio.StreamReader) -> None:
    hello, size = await streams.read_head(reader)
    newest, oldest = hello.get("protocol"), hello.get("oldest")
    if hello["op"] != "hello" or size or not isinstance(newest, int) or not isinstance(oldest, int):
        raise FrameError("it does not speak fedflow's protocol")
    if newest < OLDEST_PROTOCOL or oldest > PROTOCOL:
        raise VersionGap(f"it speaks protocol {newest} and this site {PROTOCOL}")
