"""The process that holds a site's connection to Ray, and answers `RayEngine`.

Each order is a detached actor, which outlives this process. Its name is the order's, and then what it asks for, so
that a later driver can find it and say why it waits.
"""

import logging
import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import ray
from ray.exceptions import RayError

from fedflow.executors.engine import Entry, Order
from fedflow.executors.ray import resources
from fedflow.executors.ray.engine import ANSWER_SECONDS
from fedflow.executors.ray.host import Host


@dataclass(frozen=True)
class _Actor:
    name: str
    handle: Any
    started: Any  # ready once it has a node, or is dead


class Driver:
    def __init__(self, address: str) -> None:
        # Given HOST:PORT, Ray only connects. Without an address it would start a cluster.
        ray.init(address, namespace="fedflow", log_to_driver=False, logging_level=logging.ERROR)
        self._host: Any = ray.remote(Host)
        self._actors: dict[str, _Actor] = {}  # by the name of the order

    def submit(self, order: Order, borrowed_cores: int | None) -> None:
        needs = resources.of(order)
        name = f"{order.name} {resources.to_text(needs)}"
        handle = self._host.options(
            name=name,
            lifetime="detached",
            get_if_exists=True,
            max_restarts=0,
            num_cpus=needs["CPU"],
            num_gpus=needs["GPU"],
            memory=needs["memory"] or None,
        ).remote(order.command, str(order.output), order.cores, borrowed_cores)
        self._actors[order.name] = _Actor(name, handle, handle.ping.remote())

    def survey(self, names: Collection[str]) -> list[Entry]:
        living = self._adopt(names)
        self._actors = {name: actor for name, actor in self._actors.items() if name in names or actor.name in living}
        actors = {name: actor for name, actor in self._actors.items() if name in names}
        starts = [actor.started for actor in actors.values()]
        waiting = set(ray.wait(starts, num_returns=len(starts), timeout=0.1)[1]) if starts else set()
        nodes = _nodes() if waiting else []

        def entry(name: str, actor: _Actor) -> Entry:
            identity = actor.handle._actor_id.hex()
            if actor.name not in living:
                return Entry(name, identity, "ended", _death(actor))
            if actor.started in waiting:
                needs = resources.from_text(actor.name.partition(" ")[2])
                return Entry(name, identity, "queued", resources.why_waiting(needs, nodes))
            return Entry(name, identity, "running")

        return [entry(name, actor) for name, actor in actors.items()]

    def cancel(self, names: Collection[str]) -> None:
        self._adopt(names)
        for name in self._actors.keys() & names:
            ray.kill(self._actors[name].handle)

    def describe(self) -> str:
        nodes = _nodes()
        totals = {kind: sum(node.get(kind, 0) for node in nodes) for kind in resources.KINDS}
        return f"Ray {ray.__version__}, {len(nodes)} nodes with {resources.describe(totals)}"

    def _adopt(self, names: Collection[str]) -> set[str]:
        """Returns the name of every actor that is not dead."""
        living = set(ray.util.list_named_actors())
        for full_name in living:
            if (name := full_name.partition(" ")[0]) in names and name not in self._actors:
                with suppress(ValueError):  # it has just ended
                    handle = ray.get_actor(full_name)
                    self._actors[name] = _Actor(full_name, handle, handle.ping.remote())
        return living


def _nodes() -> list[resources.Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]


def _death(actor: _Actor) -> str:
    try:
        ray.get(actor.handle.ping.remote(), timeout=1)
    except RayError as error:
        return "" if "ray.kill" in str(error) else _gist(error)  # that is its ordinary end
    return ""


def _gist(error: Exception) -> str:
    """Ray puts the cause last, after the actor's particulars or a traceback."""
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:300]


def main() -> None:
    connection, driver = Connection(int(sys.argv[2])), None
    answer: tuple[str | None, Any]  # a failure, or a value
    with suppress(EOFError, ConnectionError):
        while True:
            method, *arguments = connection.recv()
            signal.alarm(2 * ANSWER_SECONDS)  # ends this process, if a call hangs and the site is not there to
            try:
                driver = driver or Driver(sys.argv[1])
                answer = None, getattr(driver, method)(*arguments)
            except Exception as error:  # noqa: BLE001 - the site reports it, and starts another driver
                answer = _gist(error), None
            signal.alarm(0)
            connection.send(answer)
    os._exit(0)  # Ray's own shutdown waits for the cluster


if __name__ == "__main__":
    main()
