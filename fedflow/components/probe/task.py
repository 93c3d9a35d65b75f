"""In each round the guest sends random bytes to every host, and checks that the same bytes come back."""

import os
import statistics
import time

from fedflow.components.probe import ProbeParameters
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Scores


def run(context: Context, parameters: ProbeParameters) -> None:
    if context.attempt < parameters.fail_attempts:
        detail = f"attempt {context.attempt} failed on purpose, because fail_attempts is {parameters.fail_attempts}"
        raise TaskError("probe_failure", detail)
    roles = {member.role for member in context.members}
    if parameters.rounds and {"guest", "host"} <= roles:
        if context.member.role == "guest":
            _ping(context, parameters)
        elif context.member.role == "host":
            for _ in range(parameters.rounds):
                context.send(context.guest, "pong", context.receive(context.guest, "ping"))
    until = time.monotonic() + parameters.seconds
    while (left := until - time.monotonic()) > 0:
        time.sleep(min(left, 0.5))  # one long sleep would count as a stall


def _ping(context: Context, parameters: ProbeParameters) -> None:
    payload = os.urandom(parameters.bytes)
    times = []
    for _ in range(parameters.rounds):
        started = time.perf_counter()
        for host in context.hosts:
            context.send(host, "ping", payload)
        for host in context.hosts:
            if context.receive(host, "pong") != payload:
                raise TaskError("bad_message", f"{host} returned other bytes than it was sent")
        times.append((time.perf_counter() - started) * 1000)
    summary = {"rounds": len(times), "bytes": len(payload), "median_round_ms": statistics.median(times)}
    context.summarize(summary)
    context.report(Scores(name="link", values=summary))
