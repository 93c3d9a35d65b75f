"""Paired fedflow sites, with their default settings."""

import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.peers.work import PATIENCE_SECONDS, STEPS, status_pause
from tests.sites import paired

INCLUDES = (
    "Two paired sites with mutual TLS, SQLite and default settings, without secure aggregation. The guest is one of "
    "the two clients and also averages, so the model crosses one link, where a peer's crosses two. A job is a Reader "
    "and FedAvg, each a forked process at each site. Both sites save the model once."
)
SECURE_INCLUDES = "The same two sites, with secure aggregation, which is fedflow's default. No peer's run has it."
THREE_INCLUDES = (
    "Three sites, laid out as the peers are: the guest has no examples and averages for two hosts, so the model "
    "crosses two links. No secure aggregation."
)
_DSL = {
    "components": {
        "reader": {"module": "Reader", "output": {"data": ["data"]}},
        "train": {"module": "FedAvg", "input": {"data": {"train_data": ["reader.data"]}}, "output": {"model": ["m"]}},
    }
}


@contextmanager
def started(folder, secure=False, guest_trains=True):
    steps = STEPS if guest_trains else (0, *STEPS)
    parties = [9999 + index for index in range(len(steps))]
    plugins = str(Path(__file__).with_name("plugins"))
    with paired(folder, parties, plugin_folder=plugins, peer_modules="Stepper") as sites:
        for site, step in zip(sites, steps, strict=True):
            site.upload("own.step", f"id,step\na,{step}\n")

        def run(work, journal):
            conf = _conf(parties, work, journal, secure)
            began = time.perf_counter()
            job = sites[0].wait(sites[0].submit(conf, _DSL), PATIENCE_SECONDS, status_pause(work.rounds))
            if job["state"] != "success":
                raise RuntimeError(f"the job ended {job['state']}: {job['cause']}")
            return time.perf_counter() - began

        yield run


def _conf(parties, work, journal, secure):
    train = {
        "model": "Stepper",
        "num_rounds": work.rounds,
        "evaluate_every": 0,
        "secure_aggregation": secure,
        "config": {"size": work.size, "journal": str(journal)},
    }
    return {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": parties[0]},
        "role": {"guest": parties[:1], "host": parties[1:]},
        "component_parameters": {"common": {"reader": {"table": {"namespace": "own", "name": "step"}}, "train": train}},
    }
