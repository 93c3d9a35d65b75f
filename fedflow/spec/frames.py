"""The framing of every socket that fedflow owns: two lengths, a JSON header, then a body of bytes."""

import json
import struct
from typing import Any

from fedflow.spec import limits

PREFIX = struct.Struct("<IQ")
_ENCODER = json.JSONEncoder(separators=(",", ":"))


class FrameError(ConnectionError):
    """The other end broke the protocol, so the connection is given up."""


def head(header: dict[str, Any], body_size: int = 0) -> bytes:
    text = _ENCODER.encode(header).encode()
    return PREFIX.pack(len(text), body_size) + text


def sizes(prefix: bytes | bytearray) -> tuple[int, int]:
    header_size, body_size = PREFIX.unpack(prefix)
    if header_size > limits.MAX_HEADER_BYTES:
        raise FrameError(f"a frame's header is over {limits.MAX_HEADER_BYTES} bytes")
    return header_size, body_size


def parse(text: bytes | bytearray) -> dict[str, Any]:
    if limits.count_values(text) > limits.MAX_HEADER_VALUES:
        raise FrameError(f"a frame's header has over {limits.MAX_HEADER_VALUES} values")
    try:
        header = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FrameError("a frame's header is not JSON") from error
    if not isinstance(header, dict) or not isinstance(header.get("op"), str):
        raise FrameError("a frame's header has no op")
    # Each level takes two brackets, so most headers are too short to need the walk.
    if len(text) > 2 * limits.MAX_HEADER_DEPTH and limits.is_deeper(header, limits.MAX_HEADER_DEPTH):
        raise FrameError(f"a frame's header is nested over {limits.MAX_HEADER_DEPTH} levels deep")
    return header
