import asyncio
import hashlib
import os

import pytest

from fedflow.federation.counter import Counter
from fedflow.federation.worker_port import WorkerPort
from fedflow.home import AttemptKey, Home
from fedflow.runtime.line import Line, Pass
from tests.federation.test_mailboxes import GUEST, HOST, JOB, hand, letter, site


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("size", [10, 17_000_000])
def test_a_task_gets_a_letter_whether_it_asked_before_or_after_it_came(tmp_path, remote, size):
    mailboxes, home, key = site(tmp_path, 1), Home.at(tmp_path / "1"), AttemptKey(JOB, "probe_0", GUEST, 0)
    counter, port = Counter(mailboxes, None, None, None), WorkerPort(home)
    early, late = (letter(HOST, GUEST)._replace(sequence=sequence) for sequence in range(2))
    bodies = {early: os.urandom(size), late: os.urandom(size)}

    async def receive_both():
        listening = port.listen(counter.serve, bool, "127.0.0.1", 0) if remote else counter.listen(home.socket)
        async with await listening as server, asyncio.timeout(60):
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            given = Pass(address=address, certificate=port.certificate, credential=port.credential(key))
            line = Line(home, key, given if remote else None)
            hand(mailboxes, early, 2, bodies[early], step=100_000)
            first = await asyncio.to_thread(line.call, "receive", early[3:])
            second = asyncio.create_task(asyncio.to_thread(line.call, "receive", late[3:]))
            while mailboxes.stored(early):  # the next request removes it
                await asyncio.sleep(0.001)
            hand(mailboxes, late, 2, bodies[late], step=100_000)
            received = [first, await second]
            line._connection.close()
            while len(asyncio.all_tasks()) > 1:
                await asyncio.sleep(0.001)
            return received

    for data, body in zip(asyncio.run(receive_both()), bodies.values(), strict=True):
        data[0] = body[0]  # a module may change the arrays that it receives
        assert hashlib.sha256(data).digest() == hashlib.sha256(body).digest()
