"""A module that does what well-behaved modules do not."""

import os
import signal
import subprocess
import time
from pathlib import Path

from fedflow.spec.module import Message, Module, Parameters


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
    elif parameters.act == "raise":
        raise ValueError("patient 4711 has an odd value")
    elif parameters.act == "undeclared":
        context.send(other, "secret", 1)
    elif parameters.act == "wait":
        context.receive(other, "word")
    elif parameters.act == "return":
        return
    elif parameters.act == "hoard":
        hoard = [os.urandom(2**20) for _ in range(400)]
        context.log.info("holding %d MB", len(hoard))
    time.sleep(600)


MODULE = Module(
    name="Misbehave",
    summary="Misbehaves on request.",
    parameters=MisbehaveParameters,
    roles=dict.fromkeys(["guest", "host"], "fedflow.components.misbehave:run"),
    needs_input=False,
    messages=(Message("word", "guest", "host", "nothing"), Message("word", "host", "guest", "nothing")),
)
