"""A module in which the first host sends one large array to the last host, or to the guest."""

import time

import numpy as np

from fedflow.module import Message, Module, Parameters, TaskError

STEP = 125_000  # numbers in a megabyte


class BulkyParameters(Parameters):
    megabytes: int = 1
    relayed: bool = False


def run(context, parameters):
    sender, receiver = context.hosts[0], context.hosts[-1] if parameters.relayed else context.guest
    if context.member == sender:
        numbers = np.arange(parameters.megabytes * STEP)
        started = time.perf_counter()
        context.send(receiver, "numbers", numbers)
        context.receive(receiver, "thanks")
        context.summarize({"seconds": time.perf_counter() - started})
    elif context.member == receiver:
        numbers = context.receive(sender, "numbers")
        context.send(sender, "thanks", None)
        for start in range(0, parameters.megabytes * STEP, STEP):
            if not np.array_equal(numbers[start : start + STEP], np.arange(start, start + STEP)):
                raise TaskError("bad_message", f"the numbers from {start} on have changed")


MODULE = Module(
    name="Bulky",
    summary="Sends one large message.",
    parameters=BulkyParameters,
    roles=dict.fromkeys(["guest", "host"], run),
    needs_input=False,
    messages=(
        *(Message("numbers", "host", role, "a count from 0") for role in ("guest", "host")),
        *(Message("thanks", role, "host", "that the numbers came") for role in ("guest", "host")),
    ),
)
