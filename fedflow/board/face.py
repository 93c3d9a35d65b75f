"""Serve the dashboard's files. They hold no data, so they need no credential."""

import hashlib
from functools import cache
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
    """It names the files under their edition, so a browser can keep them and still sees an upgrade at once."""
    text = (_FILES / "index.html").read_text("utf-8").replace('="board/', f'="board/@{_edition()}/')
    return _with_headers(Response(text, mimetype="text/html"), "no-cache")


def _file(name: str) -> Response:
    edition, _, path = name[1:].partition("/") if name.startswith("@") else ("", "", name)
    response = send_from_directory(_FILES, path, mimetype=_TYPES.get(Path(path).suffix, "text/plain"))
    return _with_headers(response, "max-age=31536000, immutable" if edition == _edition() else "no-cache")


@cache
def _edition() -> str:
    files = sorted(path for path in _FILES.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files)).hexdigest()[:12]


def _with_headers(response: Response, caching: str) -> Response:
    response.headers["Cache-Control"] = caching
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["Referrer-Policy"] = "same-origin"
    return response
