"""The first frame from each end of a connection, which says what it speaks."""

from fedflow.federation.channel import Channel
from fedflow.spec import frames
from fedflow.spec.frames import FrameError

PROTOCOL = 1
OLDEST_PROTOCOL = 1  # that this release still speaks


class VersionGap(FrameError):
    pass


def say(channel: Channel) -> None:
    channel.write(frames.head({"op": "hello", "protocol": PROTOCOL, "oldest": OLDEST_PROTOCOL}))


async def hear(channel: Channel) -> None:
    hello = await channel.greeting()
    newest, oldest = hello.get("protocol"), hello.get("oldest")
    if hello["op"] != "hello" or not isinstance(newest, int) or not isinstance(oldest, int):
        raise FrameError("it does not speak fedflow's protocol")
    if newest < OLDEST_PROTOCOL or oldest > PROTOCOL:
        raise VersionGap(f"it speaks protocol {newest} and this site {PROTOCOL}")
