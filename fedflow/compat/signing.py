"""Work out what FATE's client signed.

It signs six lines with HMAC-SHA1: the time in milliseconds, a nonce, the app key, the path with its query, the JSON
body, and a form's sorted fields. It signs neither the method, nor the content type, nor a form's file.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any, cast
from urllib.parse import quote, urlencode

from flask import request
from werkzeug.sansio import multipart

from fedflow.services import arguments
from fedflow.services.callers.access import WrongCredential
from fedflow.services.callers.signatures import Signed
from fedflow.spec.errors import Invalid

_HEADERS = {"TIMESTAMP": r"[0-9]{1,15}", "NONCE": r"[!-~]{1,128}", "APP_KEY": r"[!-~]{1,128}", "SIGNATURE": r".+"}
# Elsewhere the whole body must be signed, whatever content type it claims.
_FILE_ROUTES = ("/v1/data/upload", "/v1/model/import")
_FORM_BYTES = 2**20


def is_signed() -> bool:
    return "SIGNATURE" in request.headers and "Authorization" not in request.headers


def read() -> Signed:
    """Reads the signed part of the body, and leaves the whole of it in `request.stream`."""
    sent = [request.headers.get(name, "") for name in _HEADERS]
    for (name, form), value in zip(_HEADERS.items(), sent, strict=True):
        if not re.fullmatch(form, value):
            raise WrongCredential(f"A signed request needs a valid header {name}. A proxy may have dropped it.")
    timestamp, nonce, app_key, signature = sent
    if request.path in _FILE_ROUTES and request.mimetype == "multipart/form-data":
        bodies, fields = {b""}, urlencode(sorted(_form_fields()), quote_via=quote).encode()
    else:
        body, fields = _body(), b""
        bodies = {body, b""} if body == b"{}" else {body}  # the SDK signs an empty object as no body
    target = request.environ["RAW_URI"]
    targets = {target, target.replace("%5B", "[").replace("%5D", "]")}  # the client escapes these after signing
    start = "\n".join((timestamp, nonce, app_key)).encode()
    texts = [b"\n".join((start, path.encode(), body, fields)) for path in targets for body in bodies]
    return Signed(app_key, nonce, int(timestamp) / 1000, signature, texts)


def _body() -> bytes:
    body = bytes(arguments.read_body(request.stream, request.content_length))
    request.stream = io.BytesIO(body)
    return body


def _form_fields() -> list[tuple[str, bytes]]:
    """Those before the file, so that no file is stored for a caller who is yet to be identified."""
    form = _Form(request.mimetype_params.get("boundary", ""))
    chunks = map(form.follow, arguments.chunks(request.stream, request.content_length))
    start = bytearray()
    while not form.reached_file and (chunk := next(chunks, None)):
        start += chunk
        if len(start) > _FORM_BYTES and not form.reached_file:
            raise arguments.TooLarge("The form has too many fields, or one that is too long.")
    request.stream = cast(IO[bytes], _Stream(chain([bytes(start)], chunks)))
    return [(name, bytes(value)) for name, value in form.fields]


class _Form:
    """Follows a multipart form as it is read, and refuses a field that comes too late to have been checked."""

    def __init__(self, boundary: str) -> None:
        self._decoder = multipart.MultipartDecoder(boundary.encode(), _FORM_BYTES, max_parts=64)
        self.fields: list[tuple[str, bytearray]] = []
        self.reached_file = False

    def follow(self, chunk: bytes) -> bytes:
        self._decoder.receive_data(chunk)
        try:
            while not isinstance(event := self._decoder.next_event(), multipart.NeedData):
                if isinstance(event, multipart.File):
                    self.reached_file = True
                elif isinstance(event, multipart.Field):
                    if self.reached_file:
                        raise Invalid("In a signed form, the fields must come before the file.")
                    self.fields.append((event.name or "", bytearray()))
                elif isinstance(event, multipart.Data) and not self.reached_file:
                    self.fields[-1][1].extend(event.data)
        except ValueError as error:
            raise Invalid(f"The request is not a whole multipart form: {error}.") from None
        return chunk


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._current = chunks, io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)
