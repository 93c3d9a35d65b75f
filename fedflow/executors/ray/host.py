"""The actor that holds an order's resources on a node, and runs its command there."""

import os
import subprocess
import tempfile
import threading
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Listener
from pathlib import Path

import ray

from fedflow.executors.ray import lender
from fedflow.runtime import borrowing


class Host:
    """It ends itself with the command, so that its resources are freed even while no server is there."""

    def __init__(self, command: Sequence[str], output: str, cores: int, borrowed_cores: int | None) -> None:
        self._actor = ray.get_runtime_context().current_actor
        # Ray's variables may hold its token, which would let a task run anything on the cluster.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        if not ray.get_gpu_ids():  # Ray would leave every GPU of the node in view
            environment["CUDA_VISIBLE_DEVICES"] = ""
        spare = max(0, int(ray.cluster_resources().get("CPU", 0)) - cores)
        spare = spare if borrowed_cores is None else min(spare, borrowed_cores)
        log = Path(output).open("a")  # noqa: SIM115 - here, so that a node without the storage is the cause of death

        def run() -> None:
            try:
                with log, tempfile.TemporaryDirectory(prefix="fedflow-") as private:
                    if spare:
                        listener = Listener(f"{private}/lender", "AF_UNIX")
                        threading.Thread(target=lender.serve, args=[listener], daemon=True).start()
                        environment[borrowing.VARIABLE] = f"{spare}:{listener.address}"
                    try:
                        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
                    except OSError:
                        traceback.print_exc(file=log)
            finally:
                ray.kill(self._actor)

        threading.Thread(target=run, daemon=True).start()

    def ping(self) -> None:
        pass
