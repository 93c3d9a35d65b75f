"""A module that does what well-behaved modules do not."""

import itertools
import os
import signal
import subprocess
import time
from pathlib import Path

from fedflow.module import Message, Module, Parameters


class MisbehaveParameters(Parameters):
    act: str = "sleep"
    file: str = ""


def run(context, parameters):
    other = next((member for member in context.members if member != context.member), None)
    if parameters.act == "spawn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        children = [subprocess.Popen(["sleep", "600"], start_new_session=detached) for detached in (False, True)]
        Path(parameters.file).write_text(" ".join(str(pid) for pid in [os.getpid(), *(c.pid for c in children)]) + "\n")
    elif parameters.act == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif parameters.act == "vanish":
        os.kill(os.getpid(), signal.SIGKILL)
    elif parameters.act == "raise":
        raise ValueError("patient 4711 has an odd value")
    elif parameters.act == "undeclared":
        context.send(other, "secret", 1)
    elif parameters.act == "wait":
        context.receive(other, "word")
    elif parameters.act == "return":
        return
    elif parameters.act == "hoard":
        hoard = [b"x" * (2**20 + index) for index in range(400)]
        context.log.info("holding %d MB", len(hoard))
    elif parameters.act == "chat":
        chat(context, other, Path(parameters.file))
        return
    elif parameters.act == "raise_later":
        while not Path(parameters.file).exists():
            time.sleep(0.02)
        raise ValueError("the file appeared")
    time.sleep(600)


def chat(context, other, file):
    """Exchange numbered messages until the guest sees the file. One that is lost or repeated fails the task."""
    for number in itertools.count():
        if context.member == context.guest:
            last = file.exists()
            context.send(other, "word", [number, last])
            assert context.receive(other, "word") == [number, last]
        else:
            heard, last = context.receive(other, "word")
            assert heard == number
            context.send(other, "word", [number, last])
        context.log.info("round %d", number)
        if last:
            return
        time.sleep(0.02)


MODULE = Module(
    name="Misbehave",
    summary="Misbehaves on request.",
    parameters=MisbehaveParameters,
    roles=dict.fromkeys(["guest", "host"], run),
    needs_input=False,
    messages=(Message("word", "guest", "host", "nothing"), Message("word", "host", "guest", "nothing")),
)
