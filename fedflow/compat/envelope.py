"""The form that FATE's requests and replies share."""

import json
import re
from typing import Any, TypeVar

from flask import Response, g, request
from pydantic_core import to_json

from fedflow.services import arguments
from fedflow.services.callers.rates import TooOften
from fedflow.spec.errors import FedflowError, Forbidden, NotFound, Unauthorized

A = TypeVar("A", bound=arguments.Arguments)
_FAILED, _NOT_FOUND = 100, 101


def read(model: type[A]) -> A:
    arguments.check(arguments.Arguments, request.args.to_dict(), "query parameter")
    return arguments.check(model, arguments.read_json(request.stream, request.content_length), "key")


def success(retmsg: str = "success", **fields: Any) -> Response:
    reply = {"retcode": 0, "retmsg": retmsg, **fields}
    return Response(to_json(reply, inf_nan_mode="null"), mimetype="application/json")


def file(name: str, media_type: str, content: bytes) -> Response:
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name)  # the client takes all that follows `filename=` for the name
    return Response(content, mimetype=media_type, headers={"Content-Disposition": f"attachment; filename={plain}"})


def document(data: Any, filename: str | None) -> Response:
    """With a `filename` the client saves the reply under that name, so it is the bare document."""
    return file(filename, "application/json", json.dumps(data, indent=4).encode()) if filename else success(data=data)


def expect_file() -> None:
    """FATE's clients save whatever comes with status 200 as the file, so this request's errors get their own."""
    g.expects_file = True


def refusal(error: FedflowError) -> Response:
    """FATE's clients look for errors in a reply with status 200. A caller who was not let in gets the real one."""
    status, retcode = 200, _NOT_FOUND if isinstance(error, NotFound) else _FAILED
    if isinstance(error, Unauthorized | Forbidden | TooOften):
        status = retcode = error.status
    elif g.get("expects_file"):
        status = error.status
    return Response(json.dumps({"retcode": retcode, "retmsg": str(error)}), status, mimetype="application/json")
