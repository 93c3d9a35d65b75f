"""Put FATE's routes on an app."""

from collections.abc import Callable
from functools import partial

from flask import Flask, Response, request

from fedflow.compat import data, jobs, models, tracking
from fedflow.services import people
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.people import Role

PREFIX = "/v1/"
ROUTES: dict[tuple[str, str], tuple[Role, Callable[[Site], Response]]] = {
    ("POST", "job/submit"): ("submitter", jobs.submit),
    ("POST", "job/query"): ("viewer", jobs.query),
    ("POST", "job/stop"): ("submitter", jobs.stop),
    ("POST", "data/upload"): ("submitter", data.upload),
    ("POST", "model/deploy"): ("submitter", models.deploy),
    ("POST", "tracking/component/output/data"): ("submitter", tracking.output_data),
    ("GET", "tracking/component/output/data/download"): ("submitter", tracking.download_output_data),
    ("POST", "tracking/component/summary/download"): ("viewer", tracking.summary),
}


def install(app: Flask, site: Site) -> None:
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    app.add_url_rule(f"{PREFIX}<path:route>", "fate", partial(_serve, site), methods=methods)


def _serve(site: Site, route: str) -> Response:
    if found := ROUTES.get((request.method, route)):
        needs, handler = found
        people.require(needs)
        return handler(site)
    offered = ", ".join(" ".join(known) for known in ROUTES)
    raise NotFound(
        f"fedflow does not offer {request.method} {PREFIX}{route}. Of FATE-Flow's routes it offers: {offered}. "
        "Its own API is described at /api/v1/openapi.json."
    )
