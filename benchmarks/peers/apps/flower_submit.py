"""Times one run through the calls that `flwr run` makes, without the time that command takes to load."""

import hashlib
import json
import socket
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from flwr.cli.build import build_fab_from_files
from flwr.cli.typing import SuperLinkConnection
from flwr.cli.utils import init_http_client_from_connection
from flwr.common.serde import fab_to_proto
from flwr.proto.control_pb2 import ListRunsRequest, StartRunRequest
from flwr.supercore.fab import Fab

from benchmarks.peers.work import poll, status_pause

PROJECT = """
[project]
name = "stepper"
version = "1.0.0"

[tool.flwr.app]
publisher = "benchmark"
components = {{ serverapp = "flower_app:server", clientapp = "flower_app:client" }}
config = {{ rounds = {rounds}, size = {size}, journal = {journal} }}
"""


def listens(address):
    with suppress(ConnectionRefusedError), socket.create_connection(address.split(":")):
        return True
    return False


def main(seconds, address, rounds, size, journal):
    project = PROJECT.format(rounds=rounds, size=size, journal=json.dumps(journal))
    files = {"pyproject.toml": project.encode(), "flower_app.py": Path(__file__).with_name("flower_app.py")}
    bundle, _ = build_fab_from_files(files)
    request = StartRunRequest(fab=fab_to_proto(Fab(hashlib.sha256(bundle).hexdigest(), bundle, {})))
    poll(lambda: listens(address), "the SuperLink")
    with closing(init_http_client_from_connection(SuperLinkConnection("benchmark", address, insecure=True))) as control:

        def ended():
            status = control.ListRuns(ListRunsRequest(run_id=run_id)).run_dict[run_id].status
            return status.status == "finished" and status

        started = time.perf_counter()
        run_id = control.StartRun(request).run_id
        status = poll(ended, "the run", status_pause(int(rounds)))
        Path(seconds).write_text(str(time.perf_counter() - started))
    if status.sub_status != "completed":
        sys.exit(f"the run ended {status.sub_status}: {status.details}")


if __name__ == "__main__":
    main(*sys.argv[1:])
