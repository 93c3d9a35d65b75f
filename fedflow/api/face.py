"""Put the API's routes on an app, and give errors their shape."""

import json
from functools import partial

from flask import Flask, Response

from fedflow.api import (
    approvals,
    audit,
    checkpoints,
    control,
    doctor,
    erasure,
    events,
    examples,
    grants,
    jobs,
    ledger,
    lifecycle,
    models,
    modules,
    monitoring,
    openapi,
    predictions,
    presenting,
    preview,
    queue,
    schedules,
    session,
    site,
    sources,
    sweeps,
    tables,
    tasks,
    tokens,
    views,
)
from fedflow.api.routing import AnyText, Route, route, serve
from fedflow.services.site import Site
from fedflow.spec.errors import FedflowError
from fedflow.spec.plan import Json


@route("GET", "openapi.json", needs="viewer")
def get_openapi(_: Site) -> Json:
    """This document."""
    return openapi.document(ROUTES)


_GROUPS = (
    *(site, modules, doctor, session, tokens, jobs, preview, control, lifecycle, queue, tasks),
    *(models, checkpoints, predictions, sweeps, schedules, events, tables, sources, erasure),
    *(grants, approvals, ledger, audit, examples, monitoring),
)
ROUTES: tuple[Route, ...] = (
    get_openapi,
    *(value for group in _GROUPS for value in vars(group).values() if isinstance(value, Route)),
)
PUBLIC = frozenset(found.name for found in ROUTES if found.public)  # Flask's endpoints


def install(app: Flask, served: Site) -> None:
    app.url_map.converters["text"] = AnyText
    for found in ROUTES:
        app.add_url_rule(found.rule, found.name, partial(serve, served, found), methods=[found.method])


def refusal(error: FedflowError) -> Response:
    view = views.Error(code=error.code, message=error.message, faults=presenting.remarks(error.faults))
    # A message may quote text that is not valid Unicode, which only the standard library escapes.
    return Response(json.dumps(views.Failure(error=view).model_dump()), error.status, mimetype="application/json")
