"""Serve the dashboard's files. They hold no data, so they need no credential."""

from pathlib import Path

from flask import Flask, Response, send_from_directory

PUBLIC = frozenset({"board_page", "board_file"})  # Flask's endpoints
_FILES = Path(__file__).parent / "static"
# The system's own table of types is not trusted: a browser refuses a module that is served as anything else.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def install(app: Flask) -> None:
    for rule in ("/", "/index.html"):
        app.add_url_rule(rule, "board_page", _page)
    app.add_url_rule("/board/<path:name>", "board_file", _file)


def _page() -> Response:
    return _file("index.html")


def _file(name: str) -> Response:
    response = send_from_directory(_FILES, name, mimetype=_TYPES.get(Path(name).suffix, "text/plain"))
    response.headers["Cache-Control"] = "no-cache"  # kept, but checked each time, so an upgrade shows at once
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["Referrer-Policy"] = "same-origin"
    return response
