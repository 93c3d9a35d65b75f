"""What a task's process does about a server that is slow, and what it is spared."""

import socket
import subprocess
import sys

import pytest

from fedflow import doorbell
from fedflow.spec import frames


def test_a_call_keeps_waking_while_a_frozen_server_leaves_large_bodies_half_moved():
    body = bytes(range(256)) * 4096
    request, reply = (frames.head({"op": op}, len(body)) + body for op in ("send", "letter"))
    taken, unsent, wakings = bytearray(), memoryview(reply), []
    task, server = socket.socketpair()

    def thaw_for_a_moment():
        nonlocal unsent
        wakings.append(len(taken) < len(request))
        if wakings[-1]:
            taken.extend(server.recv(len(request)))
        else:
            unsent = unsent[server.send(unsent) :]

    with task, server:
        task.settimeout(0.001)
        server.settimeout(10)
        assert doorbell.call(task, {"op": "send"}, [body], thaw_for_a_moment) == ({"op": "letter"}, body)
        assert taken == request
        assert min(wakings.count(True), wakings.count(False)) > 1
        with pytest.raises(TimeoutError):
            doorbell.call(task, {"op": "health"})


def test_the_fork_server_loads_only_the_code_of_modules_that_run_and_not_pandas():
    code = """
import sys
from fedflow.executors import fork_server

fork_server._warm_up(None)
fork_server._load("Probe", None)
fork_server._load("NoSuchModule", None)
assert "fedflow.components.probe.task" in sys.modules
assert not {"fedflow.components.hetero_lr.task", "pandas", "scipy"} & sys.modules.keys()
import pandas
"""
    subprocess.run([sys.executable, "-c", code], check=True)
