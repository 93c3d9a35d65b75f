"""Routes for an orchestrator's probes, and for Prometheus."""

import shutil
from typing import Literal

from flask import current_app

from fedflow.api import views
from fedflow.api.replies import Replies
from fedflow.api.routing import Download, route
from fedflow.services.operation import metrics
from fedflow.services.site import Site
from fedflow.spec.errors import Unavailable
from fedflow.store import lease

_EXPOSITION = "text/plain; version=0.0.4"
_FULL_BYTES = 2**20


class Healthy(views.View):
    status: Literal["ok"] = "ok"


@route("GET", "/healthz", public=True)
def get_health(_: Site) -> Healthy:
    """Say that the server lives.

    It looks at nothing else, because a restart mends no database or disk, and the server replaces a stuck scheduler.
    """
    return Healthy()


@route("GET", "/readyz", public=True)
def get_readiness(site: Site) -> Healthy:
    """Say whether the site can take jobs.

    If its scheduler, its database or its disk cannot, the answer is 503 with the reason.
    """
    if problem := site.health().problem:
        raise Unavailable(problem)
    lease.read(site.db)  # a standby's connection is not the scheduler's
    if shutil.disk_usage(site.home.root).free < _FULL_BYTES:
        raise Unavailable("this site's disk is full")
    return Healthy()


@route("GET", "/metrics", needs="viewer", media_types=("text/plain",))
def get_site_metrics(site: Site) -> Download:
    """Give the site's metrics, in Prometheus' text format."""
    return Download(None, _EXPOSITION, [metrics.exposition(site, Replies.of(current_app).by_status())])
