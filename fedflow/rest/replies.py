"""Read a site's reply, and turn a refusal or the lack of a reply into an error that says what to do."""

import json
import shlex
from typing import Any

import requests

from fedflow.home import Home
from fedflow.spec.errors import Conflict, FedflowError, Forbidden, Invalid, NotFound, Remark, Unauthorized, Unavailable

_ERRORS = {kind.status: kind for kind in (FedflowError, Unauthorized, Forbidden, NotFound, Conflict)}


class Dropped(Unavailable):
    """The connection broke, so the site may or may not have acted on the request."""


def json_of(reply: requests.Response, url: str) -> dict[str, Any]:
    try:
        value = json.loads(reply.content)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise _stranger(reply, url)
    return value


def refusal(reply: requests.Response, url: str) -> FedflowError:
    try:
        error = json_of(reply, url)["error"]
        code, message = error["code"], error["message"]
        faults = [Remark(fault["path"], fault["message"]) for fault in error.get("faults", ())]
    except (KeyError, TypeError):
        return _stranger(reply, url)
    status = reply.status_code
    raised = _ERRORS.get(status, Invalid if status < 500 else Unavailable)(message, faults)
    raised.code, raised.status = code, status  # the site's own may be finer, such as `disk_full`
    return raised


def _stranger(reply: requests.Response, url: str) -> Unavailable:
    kind = Dropped if reply.status_code in (502, 504) else Unavailable  # a proxy lost the server
    return kind(f"{url} answered with HTTP {reply.status_code}, but not as fedflow does. Check the address.")


def failure(error: requests.RequestException, site: str | Home, url: str) -> Unavailable:
    cause: BaseException = error
    while deeper := cause.__cause__ or cause.__context__:
        cause = deeper
    if isinstance(error, requests.exceptions.SSLError):
        return Unavailable(
            f"No trusted TLS connection to {url} could be made: {cause}. "
            "For a private certificate authority, name its file in REQUESTS_CA_BUNDLE."
        )
    # requests wraps a failure to connect in urllib3's MaxRetryError, which alone has a `reason`.
    if error.args and hasattr(error.args[0], "reason"):
        if isinstance(site, Home):
            return not_running(site)
        why = getattr(cause, "strerror", None) or cause
        return Unavailable(f"No server answers at {url} ({why}). Check the address, or start one there: fedflow server")
    return Dropped(f"The connection to {url} broke before the reply came ({cause}).")


def not_running(home: Home) -> Unavailable:
    return Unavailable(
        f"No server is running in {home.root}. Start one with: fedflow server --home {shlex.quote(str(home.root))}"
    )
