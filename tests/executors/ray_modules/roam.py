"""A module that says where its batches ran, and what it was given."""

import os
import time
from functools import partial
from pathlib import Path

from fedflow.module import Module, Parameters


class RoamParameters(Parameters):
    gate: str = "/"  # it waits until this file exists
    nodes: int = 1  # and each batch, until this many nodes are running one


def visit(folder, nodes, batch):
    (folder / f"node-{os.environ['TEST_NODE']}").touch()
    leaves_it_to_others = nodes > 1 and batch > 0 and "FEDFLOW_LENDER" in os.environ  # the task's own worker
    while leaves_it_to_others or len(list(folder.glob("node-*"))) < nodes:
        time.sleep(0.1)
    time.sleep(0.1)
    return batch, os.environ["TEST_NODE"]


def run(context, parameters):
    while not Path(parameters.gate).exists():
        time.sleep(0.1)
    # One batch for the task's own core, and one for each other core of the cluster.
    results = context.map(partial(visit, Path.cwd(), parameters.nodes), range(4))
    context.summarize(
        {
            "batches": [batch for batch, _ in results],
            "nodes": sorted({node for _, node in results}),
            "gpus": os.environ["CUDA_VISIBLE_DEVICES"],
            "variables": [name for name in os.environ if name.startswith("RAY_")],
        }
    )


MODULE = Module(
    name="Roam",
    summary="Reports where it ran.",
    parameters=RoamParameters,
    roles=dict.fromkeys(["guest", "host"], run),
    needs_input=False,
)
