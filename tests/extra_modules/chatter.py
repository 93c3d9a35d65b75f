"""A module that logs what it is told to, and then does nothing, in its first attempts."""

import time

from fedflow.module import Module, Parameters


class ChatterParameters(Parameters):
    line: str = ""
    times: int = 1
    seconds: float = 0
    attempts: int = 1


def run(context, parameters):
    if context.attempt < parameters.attempts:
        for _ in range(parameters.times):
            context.log.info("%s", parameters.line)
        time.sleep(parameters.seconds)


MODULE = Module(
    name="Chatter",
    summary="Logs a line on request.",
    parameters=ChatterParameters,
    roles=dict.fromkeys(["guest", "host"], run),
    needs_input=False,
)
