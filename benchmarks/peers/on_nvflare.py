"""A provisioned NVFlare project: a server and two clients."""

import json
from contextlib import contextmanager

from benchmarks.peers.environment import Processes, free_ports
from benchmarks.peers.work import STEPS

INCLUDES = (
    "A provisioned server and two clients, with mutual TLS and a job store on disk, and the stock NumPy FedAvg recipe "
    "with its clients' script in process. For speed task_request_interval (2 s), task_check_period (0.5 s) and "
    "check_engine_frequency (3 s) are 0.05 s, and np_download_chunk_size is 0, which puts arrays in the message. "
    "Its clients' 0.5 s pauses have no setting. It starts three processes for a job, and saves every round."
)
COLLAB_INCLUDES = (
    "The same NVFlare servers and settings, with FedAvg written on the Collaboration API, a technical preview in which "
    "the server calls its clients, so that rounds do not wait for polls. It saves the model once."
)
_ADMIN = "admin@example.org"
_CLIENTS = [f"site-{step}" for step in STEPS]
_BUILDERS = (
    "workspace.WorkspaceBuilder",
    "static_file.StaticFileBuilder",
    "cert.CertBuilder",
    "signature.SignatureBuilder",
)


@contextmanager
def started(folder, api):
    with Processes("nvflare", folder) as processes:
        kits = _provision(processes, folder)
        for name in ("localhost", *_CLIENTS):
            processes.serve(name, "bash", kits / name / "startup" / "sub_start.sh", "--once")
        yield lambda work, journal: processes.submit(
            "nvflare_submit", kits / _ADMIN, api, work.rounds, work.size, journal
        )


def _provision(processes, folder):
    (port,) = free_ports(1)
    participants = [
        {"name": "localhost", "type": "server", "fed_learn_port": port},  # with this name it binds loopback only
        {"name": _ADMIN, "type": "admin", "role": "project_admin"},
        *({"name": name, "type": "client"} for name in _CLIENTS),
    ]
    project = {
        "api_version": 3,
        "name": "benchmark",
        "participants": [{"org": "example", **each} for each in participants],
        "builders": [{"path": f"nvflare.lighter.impl.{name}"} for name in _BUILDERS],
    }
    (folder / "project.yml").write_text(json.dumps(project))
    processes.call("provision", "nvflare", "provision", "-p", "project.yml", "-w", "kits")
    kits = folder / "kits" / "benchmark" / "prod_00"
    local = kits / "localhost" / "local"
    resources = json.loads((local / "resources.json.default").read_text().replace("/tmp/nvflare", str(folder)))
    resources["servers"][0]["check_engine_frequency"] = 0.05
    (local / "resources.json").write_text(json.dumps(resources))
    return kits
