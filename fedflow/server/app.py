"""The WSGI app that serves people: the HTTP faces, behind one guard and one mapping of errors."""

import errno
import logging

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from fedflow.api import face as api
from fedflow.api.routing import caller
from fedflow.board import face as board
from fedflow.compat import envelope
from fedflow.compat import face as compat
from fedflow.services import access
from fedflow.services.arguments import TooLarge
from fedflow.services.site import Site
from fedflow.spec.errors import FedflowError, Invalid, NotFound, Unauthorized

log = logging.getLogger(__name__)


class WrongMethod(FedflowError):
    code, status, exit_code = "method_not_allowed", 405, 2


class DiskFull(FedflowError):
    code, status, exit_code = "disk_full", 507, 3


def create_app(site: Site) -> Flask:
    """Opens no connection and starts no thread, so it may be called before a fork."""
    app = Flask("fedflow", static_folder=None)
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.merge_slashes = False  # it would answer with a redirect, in HTML
    api.install(app, site)
    compat.install(app, site)
    board.install(app)

    @app.before_request
    def guard() -> None:
        """Runs before a route that does not exist is reported, so a stranger learns nothing of them."""
        access.admit(site, caller(site), public=request.endpoint in api.PUBLIC | board.PUBLIC)

    app.register_error_handler(Exception, _refuse)
    app.after_request(_mark_private)
    return app


def _refuse(error: Exception) -> Response:
    refusal = envelope.refusal if request.path.startswith(compat.PREFIX) else api.refusal
    response = refusal(_named(error))
    if isinstance(error, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, MethodNotAllowed):
        response.allow.update(sorted(error.valid_methods or ()))
    return response


def _named(error: Exception) -> FedflowError:
    match error:
        case FedflowError():
            return error
        case MethodNotAllowed():
            allowed = ", ".join(sorted(error.valid_methods or ()))
            return WrongMethod(f"{request.path} does not take {request.method}. It takes {allowed}.")
        case HTTPException(code=404):
            return NotFound(f"There is no route {request.path}. /api/v1/openapi.json lists the routes.")
        case HTTPException(code=413):
            return TooLarge("The form has too many fields, or one that is too long.")
        case HTTPException():
            return Invalid(f"The request could not be read. {error.description}")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return DiskFull("The site's disk is full. Free some space there, then try again.")
    log.error("%s %r failed", request.method, request.path, exc_info=error)
    return FedflowError("The site met an unexpected error. Its log has the details.")


def _mark_private(response: Response) -> Response:
    """Replies hold users' text and rows: a browser must neither keep them nor guess that they are a page."""
    if request.endpoint not in board.PUBLIC or response.status_code >= 400:
        response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
