"""What becomes of an attempt that outlives its site."""

import asyncio

import pytest

from fedflow.federation.worker_port import WorkerPort
from fedflow.home import AttemptKey, Home
from fedflow.runtime.line import Line, Pass
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

KEY = AttemptKey("2026010100000000000000001", "lr", Member("guest", 9999), 0)


def test_an_attempt_ends_when_another_site_has_taken_its_worker_port(tmp_path):
    old, new = (WorkerPort(Home.at(tmp_path / name)) for name in ("old", "new"))

    async def scenario():
        asked = asyncio.Event()

        async def hang_up(channel, caller):
            await channel.greeting()
            first.close()
            asked.set()

        first = await old.listen(hang_up, lambda key: True, "127.0.0.1", 0)
        port = first.sockets[0].getsockname()[1]
        given = Pass(address=f"127.0.0.1:{port}", certificate=old.certificate, credential=old.credential(KEY))
        waiting = asyncio.create_task(asyncio.to_thread(Line(Home.at(tmp_path), KEY, given).call, "receive", []))
        await asked.wait()
        async with await new.listen(hang_up, lambda key: True, "127.0.0.1", port):
            await waiting

    with pytest.raises(TaskError, match="another site now has the worker port"):
        asyncio.run(scenario())
