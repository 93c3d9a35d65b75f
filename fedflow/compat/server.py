"""The routes about the site itself: its versions and its slots."""

from flask import Response

from fedflow import __version__
from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services.arguments import Arguments
from fedflow.services.running import queueing
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.findings import unknown

# FATE's are those of the releases whose files and routes fedflow follows.
_VERSIONS = {"API": "v1", "FATE": "1.11", "FATEFlow": "1.11", "fedflow": __version__}


class Version(Arguments):
    module: str | None = None


def versions(site: Site) -> Response:
    module = envelope.read(Version).module
    if module is not None and module not in _VERSIONS:
        raise NotFound(f"There is no such version here: {unknown('module', module, _VERSIONS)}")
    return envelope.success(data={name: version for name, version in _VERSIONS.items() if module in (None, name)})


def resources(site: Site) -> Response:
    """A job's members here share its slots, so each job is listed once."""
    envelope.read(Arguments)
    queue = queueing.overview(site)
    holders = []
    for job in queue.holders:
        role, party = job.first_member
        holders.append({"job_id": job.id, "role": role, "party_id": str(party), "core": job.status.slots, "memory": 0})
    engine = {
        "f_engine_name": "fedflow",
        "f_engine_type": "computing",
        "f_engine_config": {"cores_per_node": queue.slots, "nodes": 1},
        "f_nodes": 1,
        "f_cores": queue.slots,
        "f_remaining_cores": max(0, queue.slots - sum(job.status.slots for job in queue.holders)),
        "f_memory": 0,  # which is not budgeted
        "f_remaining_memory": 0,
    }
    return envelope.success(data={"computing_engine_resource": engine, "use_resource_job": holders})


ROUTES: Routes = {
    ("POST", "server/version/get"): ("viewer", versions),
    ("POST", "version/get"): ("viewer", versions),
    ("POST", "resource/query"): ("viewer", resources),
}
