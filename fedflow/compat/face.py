"""Put FATE's routes on an app."""

from functools import partial

from flask import Flask, Response, request

from fedflow.compat import data, jobs, models, tracking
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound

PREFIX = "/v1/"
_ROUTES = {
    ("POST", "job/submit"): jobs.submit,
    ("POST", "job/query"): jobs.query,
    ("POST", "job/stop"): jobs.stop,
    ("POST", "data/upload"): data.upload,
    ("POST", "model/deploy"): models.deploy,
    ("POST", "tracking/component/output/data"): tracking.output_data,
    ("GET", "tracking/component/output/data/download"): tracking.download_output_data,
    ("POST", "tracking/component/summary/download"): tracking.summary,
}


def install(app: Flask, site: Site) -> None:
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    app.add_url_rule(f"{PREFIX}<path:route>", "fate", partial(_serve, site), methods=methods)


def _serve(site: Site, route: str) -> Response:
    if handler := _ROUTES.get((request.method, route)):
        return handler(site)
    offered = ", ".join(" ".join(known) for known in _ROUTES)
    raise NotFound(
        f"fedflow does not offer {request.method} {PREFIX}{route}. Of FATE-Flow's routes it offers: {offered}. "
        "Its own API is described at /api/v1/openapi.json."
    )
