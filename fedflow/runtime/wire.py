"""How a value becomes bytes, for messages and checkpoints.

A value is JSON whose leaves may also be `bytes`, numeric NumPy arrays and Arrow tables. The bytes are a 4-byte
length, a JSON header that holds the value and says where each such leaf belongs, and the leaves, each padded
to 8 bytes. Nothing in it names a class or a function.
"""

import json
import struct
from typing import Any

import numpy as np
import pyarrow as pa

from fedflow.spec.causes import TaskError

Buffer = bytes | bytearray | memoryview
_LENGTH = struct.Struct("<I")
_DTYPES = frozenset({"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"})


def encode(value: Any) -> list[Buffer]:
    """The pieces that, joined, are the encoded value. Bytes, contiguous arrays and tables' columns are not copied."""
    leaves: list[dict[str, Any]] = []
    pieces: list[Buffer] = []

    def strip(node: Any, path: list[str | int]) -> Any:
        if isinstance(node, dict):
            if not all(isinstance(key, str) for key in node):
                raise TypeError("the keys of a message or checkpoint must be strings")
            return {key: strip(item, [*path, key]) for key, item in node.items()}
        if isinstance(node, list | tuple):
            return [strip(item, [*path, index]) for index, item in enumerate(node)]
        if isinstance(node, np.generic):
            return node.item()
        if node is None or isinstance(node, str | int | float):
            return node
        description, parts = _leaf(node)
        size = sum(map(len, parts))
        leaves.append({**description, "path": path, "size": size})
        pieces.extend([*parts, bytes(-size % 8)])
        return None

    header = json.dumps({"root": strip(value, ["root"]), "leaves": leaves}).encode()
    header += b" " * (-(len(header) + _LENGTH.size) % 8)
    return [_LENGTH.pack(len(header)) + header, *(piece for piece in pieces if len(piece))]


def decode(data: Buffer) -> Any:
    view = memoryview(data)
    try:
        offset = _LENGTH.size + _LENGTH.unpack_from(view)[0]
        header = json.loads(bytes(view[_LENGTH.size : offset]))
        for leaf in list(header["leaves"]):
            size = leaf["size"]
            if not 0 <= size <= len(view) - offset:
                raise ValueError("a part is cut short")
            parent = header
            for step in leaf["path"][:-1]:
                parent = parent[step]
            parent[leaf["path"][-1]] = _restore(leaf, view[offset : offset + size])
            offset += size + -size % 8
        return header["root"]
    except (ValueError, LookupError, TypeError, OSError, RecursionError, struct.error, pa.ArrowException) as error:
        raise TaskError("bad_message", f"a message could not be read: {error}") from error


class _Collector:
    """A file that keeps what Arrow writes to it, which are the table's own buffers, instead of a copy."""

    closed = False

    def __init__(self) -> None:
        self.parts: list[Buffer] = []

    def write(self, data: Any) -> None:
        if len(data):
            self.parts.append(memoryview(data).cast("B"))


def _leaf(node: Any) -> tuple[dict[str, Any], list[Buffer]]:
    if isinstance(node, bytes | bytearray):
        return {"type": "bytes"}, [node]
    if isinstance(node, np.ndarray) and node.dtype.str in _DTYPES:
        flat = np.ascontiguousarray(node).reshape(-1).view(np.uint8)
        return {"type": "array", "dtype": node.dtype.str, "shape": node.shape}, [flat.data]
    if isinstance(node, pa.Table):
        sink = _Collector()
        with pa.ipc.new_stream(sink, node.schema, options=pa.ipc.IpcWriteOptions(use_threads=False)) as writer:
            writer.write_table(node)
        return {"type": "table"}, sink.parts
    raise TypeError(f"cannot send or save a {type(node).__name__}: use JSON, bytes, numeric arrays or Arrow tables")


def _restore(leaf: dict[str, Any], data: memoryview) -> Any:
    if leaf["type"] == "bytes":
        return bytes(data)
    if leaf["type"] == "array" and leaf["dtype"] in _DTYPES:
        return np.frombuffer(data, leaf["dtype"]).reshape(leaf["shape"])
    if leaf["type"] == "table":
        table = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
        table.validate(full=True)
        return table
    raise ValueError("a part has an unknown type")
