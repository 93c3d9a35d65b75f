"""What an order asks of one node, in Ray's terms, and why it may not get it."""

import math
from collections.abc import Mapping, Sequence

from fedflow.executors.engine import Order

Resources = Mapping[str, float]
KINDS = ("CPU", "GPU", "memory")
_MB = 2**20


def of(order: Order) -> Resources:
    """Attempts that wait for each other must all fit in their job's cores, so each asks for its share, rounded down."""
    share = order.cores / order.sharers
    cores = math.floor(share) or math.floor(share * 1000) / 1000
    return {"CPU": cores, "GPU": order.gpus, "memory": (order.memory_mb or 0) * _MB}


def to_text(needs: Resources) -> str:
    return " ".join(f"{kind}={amount}" for kind, amount in needs.items())


def from_text(text: str) -> Resources:
    return {kind: float(amount) for kind, _, amount in (word.partition("=") for word in text.split())}


def describe(amounts: Resources) -> str:
    cores, gpus, memory = (amounts.get(kind, 0) for kind in KINDS)
    parts = [f"{cores:g} core{'s' * (cores != 1)}"]
    parts += [f"{gpus:g} GPU{'s' * (gpus != 1)}"] if gpus else []
    parts += [f"{memory / _MB:.0f} MB"] if memory else []
    return ", ".join(parts)


def why_waiting(needs: Resources, nodes: Sequence[Resources]) -> str:
    """It is never refused, because a node may yet join, or an autoscaler add one."""
    if any(all(node.get(kind, 0) >= amount for kind, amount in needs.items()) for node in nodes):
        return f"it starts when a node has {describe(needs)} free"
    most = {kind: max((node.get(kind, 0) for node in nodes), default=0) for kind in KINDS}
    return f"no node is large enough for {describe(needs)}; the most on any node is {describe(most)}"
