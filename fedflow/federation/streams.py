"""Frames on asyncio streams. Bodies pass in chunks, so a large message never sits whole in the server."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from fedflow.spec import frames

CHUNK = 256 * 1024


async def read_head(reader: asyncio.StreamReader) -> tuple[dict[str, Any], int]:
    """The next frame's header, and the size of the body that the caller must then read."""
    try:
        header_size, body_size = frames.sizes(await reader.readexactly(frames.PREFIX.size))
        return frames.parse(await reader.readexactly(header_size)), body_size
    except asyncio.IncompleteReadError as error:
        raise ConnectionResetError("the connection was closed") from error


async def read_body(reader: asyncio.StreamReader, size: int) -> AsyncIterator[bytes]:
    while size:
        chunk = await reader.read(min(size, CHUNK))
        if not chunk:
            raise ConnectionResetError("the connection was closed")
        size -= len(chunk)
        yield chunk
