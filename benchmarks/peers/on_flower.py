"""Flower's deployment runtime: a SuperLink and two SuperNodes."""

from contextlib import contextmanager

from benchmarks.peers.environment import Processes, free_ports
from benchmarks.peers.work import STEPS

INCLUDES = (
    "A SuperLink and two SuperNodes, with the stock FedAvg strategy. For speed it has no TLS, keeps its state in "
    "memory, installs no dependencies, and looks for tasks every 0.1 s in place of 1 s. It starts a process for the "
    "server's app, and one for each client in each round. Its 3 s pauses between looks for messages have no setting. "
    "It saves no model."
)
_VARIABLES = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",  # a SuperNode installs none unless it is asked to
    "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.1",
}


@contextmanager
def started(folder):
    link, *ports = free_ports(1 + len(STEPS))
    address, listen = f"127.0.0.1:{link}", ("--insecure", "--host", "127.0.0.1", "--port")
    with Processes("flower", folder, **_VARIABLES) as processes:
        processes.serve("superlink", "flower-superlink", *listen, link)
        for step, port in zip(STEPS, ports, strict=True):
            name, options = f"supernode-{step}", ("--superlink", address, "--node-config", f"step={step}")
            processes.serve(name, "flower-supernode", *listen, port, *options, FLWR_HOME=str(folder / name))
        yield lambda work, journal: processes.submit("flower_submit", address, work.rounds, work.size, journal)
