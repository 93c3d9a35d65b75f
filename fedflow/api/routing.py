"""Typed routes. A handler's signature says how its request is checked, and what the OpenAPI document says of it.

A handler may take `site`, the names in its path, and `query`, `headers` and `body`, each annotated with a model
of arguments; a `body` annotated with `RawBody` is not parsed. It returns a view, a view and a status, or a `Download`.
A `job_id` in the path may be a name or part of an id, and reaches the handler as the whole id.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import quote

from flask import Response, request, send_file
from pydantic import Field
from pydantic_core import to_json
from werkzeug.routing import BaseConverter

from fedflow.api.views import Item, Page
from fedflow.services import arguments
from fedflow.services.arguments import Arguments
from fedflow.services.callers import access, people
from fedflow.services.data import tables
from fedflow.services.disclosure import reads
from fedflow.services.running import references
from fedflow.services.site import Site
from fedflow.spec.people import Role

PREFIX = "/api/v1"
MAX_OFFSET = 2**53 - 1
RawBody = Iterator[bytes]
_VARIABLE = re.compile(r"<(?:\w+:)?(\w+)>")


class AnyText(BaseConverter):
    """`<text:name>` matches slashes and line breaks too, so that a bad name reaches the check that explains it."""

    regex = r"[\s\S]+"
    part_isolating = False


class Paging(Arguments):
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    limit: int = Field(100, ge=0, le=1000)

    def page(self, items: list[Item], total: int) -> Page[Item]:
        return Page(items=items, total=total, offset=self.offset, limit=self.limit)

    def page_of(self, everything: list[Item]) -> Page[Item]:
        return self.page(everything[self.offset : self.offset + self.limit], len(everything))


@dataclass(frozen=True)
class Download:
    name: str | None  # None for what is read, and not saved
    media_type: str
    content: Path | Iterable[bytes]


@dataclass(frozen=True)
class Route:
    method: str
    rule: str  # as Flask writes it
    handler: Callable[..., Any]
    statuses: tuple[int, ...]  # of success; the first is the usual one
    media_types: tuple[str, ...]  # of a download
    public: bool  # needs no credential
    needs: Role
    shows: reads.Kind | None  # how the audit log records it, if its reply can hold rows
    query: type[Arguments]
    headers: type[Arguments] | None
    body: type[Arguments] | None
    raw_body: bool
    reply: Any

    @property
    def name(self) -> str:
        return self.handler.__name__

    @property
    def path(self) -> str:
        """As OpenAPI writes it."""
        return _VARIABLE.sub(r"{\1}", self.rule)

    @property
    def variables(self) -> list[str]:
        return _VARIABLE.findall(self.rule)


def route(
    method: str,
    rule: str,
    *,
    statuses: tuple[int, ...] = (200,),
    media_types: tuple[str, ...] = (),
    public: bool = False,
    needs: Role = "admin",
    shows: reads.Kind | None = None,
) -> Callable[[Callable[..., Any]], Route]:
    """A rule that does not start with a slash is under PREFIX."""

    def declare(handler: Callable[..., Any]) -> Route:
        hints = get_type_hints(handler)
        reply, raw_body = hints["return"], hints.get("body") == RawBody
        return Route(
            method=method,
            rule=rule if rule.startswith("/") else f"{PREFIX}/{rule}",
            handler=handler,
            statuses=statuses,
            media_types=media_types,
            public=public,
            needs=needs,
            shows=shows,
            query=hints.get("query", Arguments),
            headers=hints.get("headers"),
            body=None if raw_body else hints.get("body"),
            raw_body=raw_body,
            reply=get_args(reply)[0] if get_origin(reply) is tuple else reply,
        )

    return declare


def caller(site: Site) -> access.Caller:
    sent = request.headers
    return access.Caller(
        request.remote_addr or "",
        request.scheme,
        sent.get("Host"),
        sent.get("Origin"),
        sent.get("Authorization"),
        session=request.cookies.get(access.cookie_name(site)),
        changes_state=request.method not in ("GET", "HEAD"),
        scripted="X-Requested-With" in sent,
    )


def serve(site: Site, route: Route, /, **variables: str) -> Response:
    if not route.public:
        people.require(route.needs)
    given: dict[str, Any] = dict(variables)
    query = arguments.check(route.query, arguments.once_each(request.args.items(multi=True)), "query parameter")
    if route.query is not Arguments:
        given["query"] = query
    if route.headers:
        names = [field.alias or name for name, field in route.headers.model_fields.items()]
        sent = {name: request.headers[name] for name in names if name in request.headers}
        given["headers"] = arguments.check(route.headers, sent, "header")
    if route.raw_body:
        tables.refuse_oversize(site, request.content_length or 0)
        given["body"] = arguments.chunks(request.stream, request.content_length)
    elif route.method != "GET":
        values = arguments.read_json(request.stream, request.content_length)
        body = arguments.check(route.body or Arguments, values, "key")
        if route.body:
            given["body"] = body

    if "job_id" in given:
        given["job_id"] = references.resolve(site, given["job_id"])
    reply = route.handler(site, **given)
    if route.shows:
        place = {name: given[name] for name in variables}
        reads.record(site, route.shows, route=route.name, **place, **query.model_dump(mode="json", exclude_none=True))
    if isinstance(reply, Download):
        return _attachment(reply)
    view, status = reply if isinstance(reply, tuple) else (reply, route.statuses[0])
    return Response(to_json(view, inf_nan_mode="null"), status, mimetype="application/json")


def _attachment(download: Download) -> Response:
    if isinstance(download.content, Path):
        response = send_file(download.content, download.media_type, conditional=False)
    else:
        response = Response(download.content, mimetype=download.media_type)
    if download.name is not None:
        response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"
    return response
