"""The WSGI app that serves people: the HTTP faces, behind one guard and one mapping of errors."""

import logging

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from fedflow.api import face as api
from fedflow.api.replies import Replies
from fedflow.api.routing import caller
from fedflow.board import face as board
from fedflow.compat import envelope, not_offered, signing
from fedflow.compat import face as compat
from fedflow.services.arguments import TooLarge
from fedflow.services.callers import access, people, signatures
from fedflow.services.callers.rates import TooOften
from fedflow.services.callers.throttle import Throttle
from fedflow.services.site import Site
from fedflow.spec.causes import is_disk_full
from fedflow.spec.errors import FedflowError, Invalid, NotFound, Unauthorized
from fedflow.spec.people import SITE, STRANGER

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
    Replies(app, site.settings.api_workers)
    throttle = Throttle(site)

    @app.before_request
    def guard() -> None:
        """Runs before a route that does not exist is reported, so a stranger learns nothing of them."""
        people.act_as(STRANGER)
        who = caller(site)
        if request.endpoint in api.PUBLIC | board.PUBLIC:  # not counted, so that no stranger can bar the sign-in
            access.admit(site, who, None, public=True)
            return
        # A signature leaves out the method, which on the other faces tells reading from deleting.
        signed = not site.settings.standalone and request.path.startswith(compat.PREFIX) and signing.is_signed()
        person = signatures.signer(site, signing.read()) if signed else access.identify(site, who)
        throttle.count(person, who.address)
        access.admit(site, who, person, public=False, signed=signed)
        people.act_as(person or STRANGER)

    @app.errorhandler(access.WrongCredential)
    def count_failure(error: access.WrongCredential) -> Response:
        return _refuse(throttle.failed(error, request.remote_addr or ""))

    app.teardown_request(lambda _: people.act_as(SITE))
    app.register_error_handler(Exception, _refuse)
    app.after_request(_mark_private)
    return app


def _refuse(error: Exception) -> Response:
    if request.path.startswith(not_offered.FATE_2_PREFIX) and not isinstance(error, TooOften):
        return not_offered.fate_2_refusal()
    refusal = envelope.refusal if request.path.startswith(compat.PREFIX) else api.refusal
    response = refusal(_named(error))
    if isinstance(error, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, TooOften):
        response.headers["Retry-After"] = str(error.retry_after)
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
        case OSError() if is_disk_full(error):
            return DiskFull("The site's disk is full. Free some space there, then try again.")
    log.error("%s %r failed", request.method, request.path, exc_info=error)
    return FedflowError("The site met an unexpected error. Its log has the details.")


def _mark_private(response: Response) -> Response:
    """Replies hold users' text and rows: a browser must neither keep them nor guess that they are a page."""
    if request.endpoint not in board.PUBLIC or response.status_code >= 400:
        response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
