"""Exports one job, and times it through NVFlare's admin API."""

import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from nvflare.app_common.np.recipes.fedavg import NumpyFedAvgRecipe
from nvflare.collab import CollabRecipe
from nvflare.fuel.flare_api.flare_api import new_secure_session

from benchmarks.peers.apps import nvflare_collab
from benchmarks.peers.work import STEPS, poll, status_pause

NAME = "stepper"
PAUSE = 0.05


def export_recipe(folder, rounds, size, journal):
    np.save(first := folder / "first.npy", np.zeros(size, np.float32))  # the server reads it in place
    recipe = NumpyFedAvgRecipe(
        name=NAME,
        initial_ckpt=str(first),
        min_clients=len(STEPS),
        num_rounds=rounds,
        train_script=str(Path(__file__).with_name("nvflare_client.py")),
        train_args=journal,
    )
    export(recipe, folder)
    (path,) = folder.glob(f"{NAME}/*/config/config_fed_server.json")
    config = json.loads(path.read_text())
    config["workflows"][0]["args"]["task_check_period"] = PAUSE  # the recipe does not pass it on
    path.write_text(json.dumps(config))


def export_collab(folder, rounds, size, journal):
    server, client = nvflare_collab.Server(rounds, size), nvflare_collab.Client(journal)
    export(CollabRecipe(NAME, server, client, min_clients=len(STEPS)), folder)


def export(recipe, folder):
    both = {"end_run_readiness_check_interval": PAUSE, "np_download_chunk_size": 0}
    recipe.add_server_config({"server": {"task_request_interval": PAUSE}, **both})
    recipe.add_client_config({"default_task_fetch_interval": PAUSE, **both})
    recipe.export(str(folder))


def main(seconds, kit, api, rounds, size, journal):
    folder = Path(tempfile.mkdtemp())
    {"recipe": export_recipe, "collab": export_collab}[api](folder, int(rounds), int(size), journal)
    with closing(new_secure_session(Path(kit).name, kit, timeout=120)) as session:
        poll(lambda: len(session.get_system_info().client_info) == len(STEPS), "the clients")

        def ended():
            status = session.get_job_status(job_id)
            return status.startswith("FINISHED") and status

        started = time.perf_counter()
        job_id = session.submit_job(str(folder / NAME))
        status = poll(ended, "the job", status_pause(int(rounds)))
        Path(seconds).write_text(str(time.perf_counter() - started))
    if status != "FINISHED:COMPLETED":
        sys.exit(f"the job ended {status}")


if __name__ == "__main__":
    main(*sys.argv[1:])
