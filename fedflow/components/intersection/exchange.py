"""Send, receive and match blinded ids, a batch at a time, so that both sides work at once in little memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedflow.components.intersection import shuffle
from fedflow.crypto import curve
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

Bytes = NDArray[np.uint8]

TAG_BYTES = 16  # with a billion ids a side, any false match has a chance of about 2^-68
_BATCH = 32_768  # ids in one message
_PIECE = 256  # ids that one core takes at a time


def send_ids(
    context: Context, receivers: Sequence[Member], kind: str, secret: bytes, ids: pa.ChunkedArray
) -> NDArray[np.intp]:
    """Send the ids blinded and in a secret order. Returns the row at each position."""
    order = shuffle.permutation(curve.new_secret(), len(ids))
    shuffled = ids.take(order)
    for start in range(0, max(len(ids), 1), _BATCH):
        texts = shuffled[start : start + _BATCH].to_pylist()
        pieces = context.map(partial(_hash_and_blind, secret), _pieces(texts))
        batch = {"points": np.concatenate(pieces), "last": start + _BATCH >= len(ids)}
        for receiver in receivers:
            context.send(receiver, kind, batch)
    return order


def tag_ids(context: Context, sender: Member, kind: str, secret: bytes) -> Bytes:
    """Receive blinded ids and blind them again. A tag is as much of the result as a comparison needs."""
    tags, last = [], False
    while not last:
        match context.receive(sender, kind):
            case {"points": np.ndarray(shape=(count, _)) as points, "last": bool(last)}:
                points = checked(points, sender, count, curve.POINT_BYTES)
            case _:
                raise TaskError("bad_message", f"{sender} sent a malformed batch of blinded ids")
        try:
            pieces = context.map(partial(curve.blind, secret), _pieces(points))
        except ValueError as error:
            raise TaskError("bad_message", f"{sender} sent a bad blinded id: {error}") from error
        tags.append(np.concatenate([piece[:, :TAG_BYTES] for piece in pieces]))
    return np.concatenate(tags)


def locate(tags: Bytes, among: Bytes) -> NDArray[np.int32]:
    """The position of each tag among the others, or -1."""
    return np.asarray(pc.index_in(_as_arrow(tags), _as_arrow(among)).fill_null(-1).to_numpy())


def checked(value: Any, sender: Member, *shape: int) -> Bytes:
    if not isinstance(value, np.ndarray) or value.dtype != np.uint8 or value.shape != shape:
        raise TaskError("bad_message", f"{sender} sent something else than an array of bytes of shape {shape}")
    return value


def _hash_and_blind(secret: bytes, ids: Sequence[str]) -> Bytes:
    return curve.blind(secret, curve.hash_to_points(ids))


def _pieces(batch: list[str] | Bytes) -> list[Any]:
    return [batch[start : start + _PIECE] for start in range(0, max(len(batch), 1), _PIECE)]


def _as_arrow(tags: Bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(TAG_BYTES), len(tags), [None, pa.py_buffer(tags.tobytes())])
