"""Serve the Flask application under gunicorn."""

import logging
import socket
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from fedflow.api.replies import Replies
from fedflow.server import stalls
from fedflow.services.site import Site

THREADS = 16
_DRAINED_BYTES = 2**16


class _Logger(Logger):  # type: ignore[misc]
    """Hands gunicorn's lines to the server's own handlers."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers = [logging.NullHandler()]
        self.error_log.propagate = True


def run(site: Site, app: Flask, listener: socket.socket, in_worker: Callable[[], None]) -> None:
    replies = Replies.of(app)

    def choose_row(arbiter: Any, worker: Any) -> None:
        """In gunicorn's master, as it is about to fork a worker."""
        taken = [other.replies_row for other in arbiter.WORKERS.values()]
        replies.row = worker.replies_row = min(range(replies.rows), key=taken.count)

    options = {
        "bind": [f"fd://{listener.detach()}"],
        "workers": site.settings.api_workers,
        "worker_class": stalls.Worker,
        "threads": THREADS,
        "certfile": site.settings.tls_certificate,
        "keyfile": site.settings.tls_key,
        "ssl_context": stalls.tls_context,
        "graceful_timeout": 3,
        "loglevel": "warning",
        "logger_class": _Logger,
        "pre_fork": choose_row,
        "control_socket_disable": True,
        "post_worker_init": lambda worker: in_worker(),
        "header_map": "dangerous",  # `_prepare` drops the ambiguous headers instead
        "pre_request": _prepare,
    }

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return app

    Application().run()


def _prepare(_: Any, request: Any) -> None:
    """To WSGI, a header with an underscore can pass for one with a hyphen. FATE's client needs one such header."""
    request.headers = [(name, value) for name, value in request.headers if "_" not in name or name == "APP_KEY"]
    _close_after_large_body(request)
    stalls.await_body(request)


def _close_after_large_body(request: Any) -> None:
    """A refusal leaves the body unread. If much is left, gunicorn drops a connection that it said it would keep."""
    headers = dict(request.headers)
    if "TRANSFER-ENCODING" in headers or int(headers.get("CONTENT-LENGTH", 0)) > _DRAINED_BYTES:
        request.force_close()
