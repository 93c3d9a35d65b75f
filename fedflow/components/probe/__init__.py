"""Probe: checks links and times the scheduler, without any table."""

from pydantic import Field

from fedflow.spec.members import ROLES
from fedflow.spec.module import Message, Module, Parameters, Usage


class ProbeParameters(Parameters):
    seconds: float = Field(0, ge=0, le=10**7, description="How long to sleep, after the rounds.")
    rounds: int = Field(0, ge=0, description="How many messages the guest sends each host, and gets back.")
    bytes: int = Field(0, ge=0, le=2**31, description="The size of each message.")
    fail_attempts: int = Field(0, ge=0, description="The first this many attempts fail.")

    def excess(self) -> str | None:
        if self.seconds > 600 or self.rounds > 10_000 or self.bytes > 2**26 or self.rounds * self.bytes > 2**30:
            return "it is over 600 seconds, 10,000 rounds, 64 MB a message or 1 GB in all"
        return None


def _rounds(usage: Usage) -> int:
    return int(usage.agreed.rounds)


def _has_rounds(usage: Usage) -> bool:
    return _rounds(usage) > 0


MODULE = Module(
    name="Probe",
    summary="Sleeps, exchanges random bytes or fails on request, to check links and time the scheduler.",
    parameters=ProbeParameters,
    roles=dict.fromkeys(ROLES, "fedflow.components.probe.task:run"),
    inputs=("data",),
    needs_input=False,
    many_sources=True,
    metrics=("rounds", "bytes", "median_round_ms"),
    messages=(
        Message("ping", "guest", "host", "random bytes", _has_rounds, _rounds),
        Message("pong", "host", "guest", "the guest's own random bytes", _has_rounds, _rounds),
    ),
    agreed=("rounds", "bytes"),
)
