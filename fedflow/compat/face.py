"""Put FATE's routes on an app."""

from functools import partial

from flask import Flask, Response, request

from fedflow.compat import (
    checkpoints,
    data,
    envelope,
    job_files,
    jobs,
    metrics,
    model_tags,
    models,
    not_offered,
    server,
    tables,
    tasks,
    tracking,
)
from fedflow.compat.routes import Routes
from fedflow.services.callers import people
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound

PREFIX = "/v1/"
_GROUPS = (jobs, job_files, tasks, tracking, metrics, data, tables, models, model_tags, checkpoints, server)
ROUTES: Routes = {key: served for group in _GROUPS for key, served in group.ROUTES.items()}


def install(app: Flask, site: Site) -> None:
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    app.add_url_rule(f"{PREFIX}<path:route>", "fate", partial(_serve, site), methods=methods)


def _serve(site: Site, route: str) -> Response:
    if found := ROUTES.get((request.method, route)):
        needs, handler = found
        people.require(needs)
        return handler(site)
    if route.endswith("/download"):
        envelope.expect_file()
    if methods := [method for method, known in ROUTES if known == route]:
        advice = f"That route takes {' or '.join(methods)}."
    else:
        advice = not_offered.instead_of(route)
    raise NotFound(f"fedflow does not offer {request.method} {PREFIX}{route}. {advice}")
