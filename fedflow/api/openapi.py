"""The OpenAPI document, made from the routes' own types."""

import inspect
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from fedflow import __version__
from fedflow.api import views
from fedflow.api.routing import Download, Route
from fedflow.spec.plan import Json

_SCHEMAS = "#/components/schemas/"


def document(routes: Sequence[Route]) -> Json:
    requests = [model for route in routes for model in (route.query, route.headers, route.body) if model]
    replies = [views.Failure, *(route.reply for route in routes if route.reply is not Download)]
    wanted: list[tuple[Any, JsonSchemaMode]] = [(model, "validation") for model in dict.fromkeys(requests)]
    wanted += [(reply, "serialization") for reply in dict.fromkeys(replies)]
    found, shared = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind, mode in wanted], ref_template=_SCHEMAS + "{model}"
    )
    schemas, definitions = {kind: schema for (kind, _), schema in found.items()}, shared["$defs"]
    # The models of queries and headers are spread into parameters, so nothing refers to them.
    spread = {model for route in routes for model in (route.query, route.headers) if model}
    schemas |= {model: definitions.pop(schemas[model]["$ref"].removeprefix(_SCHEMAS)) for model in spread}

    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    token = {"type": "http", "scheme": "bearer", "description": "A paired site needs it; standalone mode does not."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "fedflow", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": definitions, "securitySchemes": {"token": token}},
    }


def _operation(route: Route, schemas: dict[Any, Json]) -> Json:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    content = {kind: {} for kind in route.media_types} if route.reply is Download else _json(schemas[route.reply])
    responses = {str(code): {"description": HTTPStatus(code).phrase, "content": content} for code in route.statuses}
    responses["default"] = {"description": "An error", "content": _json(schemas[views.Failure])}
    operation: Json = {
        "operationId": route.name,
        "summary": summary,
        "parameters": list(_parameters(route, schemas)),
        "responses": responses,
    }
    if description:
        operation["description"] = description
    operation["security"] = [] if route.public else [{"token": [route.needs]}]
    if route.raw_body:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    elif route.body:
        required = any(field.is_required() for field in route.body.model_fields.values())
        operation["requestBody"] = {"required": required, "content": _json(schemas[route.body])}
    return operation


def _parameters(route: Route, schemas: dict[Any, Json]) -> Iterator[Json]:
    for name in route.variables:
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    for place, model in (("query", route.query), ("header", route.headers)):
        whole = schemas.get(model, {})
        for name, schema in whole.get("properties", {}).items():
            yield {"name": name, "in": place, "required": name in whole.get("required", ()), "schema": schema}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
