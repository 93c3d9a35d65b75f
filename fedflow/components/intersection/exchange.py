"""Send, receive and match blinded ids, a batch at a time, so that both sides work at once in little memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedflow.components.receiving import receive, shaped, typed
from fedflow.crypto import curve
from fedflow.crypto.orders import permutation
from fedflow.runtime.context import Context
from fedflow.spec.members import Member

Bytes = NDArray[np.uint8]

TAG_BYTES = 16  # with a billion ids a side, any false match has a chance of about 2^-68
_BATCH = 32_768  # ids in one message, for each core: every message starts the workers anew
_MOST_BATCH = 2**20
_PIECE = 256  # ids that one core takes at a time


def send_ids(
    context: Context, receivers: Sequence[Member], kind: str, secret: bytes, ids: pa.ChunkedArray
) -> NDArray[np.intp]:
    """Send the ids blinded and in a secret order. Returns the row at each position."""
    order = permutation(curve.new_secret(), len(ids))
    shuffled, size = ids.take(order), min(_BATCH * context.spread, _MOST_BATCH)
    for start in range(0, max(len(ids), 1), size):
        texts = shuffled[start : start + size].to_pylist()
        pieces = context.map(partial(_hash_and_blind, secret), _pieces(texts))
        batch = {"points": np.concatenate(pieces), "last": start + size >= len(ids)}
        for receiver in receivers:
            context.send(receiver, kind, batch)
    return order


def tag_ids(context: Context, sender: Member, kind: str, secret: bytes) -> Bytes:
    """Receive blinded ids and blind them again. A tag is as much of the result as a comparison needs."""

    def read(sent: Any) -> tuple[Bytes, bool]:
        points = shaped(sent["points"], np.uint8, (len(sent["points"]), curve.POINT_BYTES))
        pieces = context.map(partial(curve.blind, secret), _pieces(points))
        return np.concatenate([piece[:, :TAG_BYTES] for piece in pieces]), typed(sent["last"], bool)

    tags, last = [], False
    while not last:
        batch, last = receive(context, sender, kind, read)
        tags.append(batch)
    return np.concatenate(tags)


def locate(tags: Bytes, among: Bytes) -> NDArray[np.int32]:
    """The position of each tag among the others, or -1."""
    return np.asarray(pc.index_in(_as_arrow(tags), _as_arrow(among)).fill_null(-1).to_numpy())


def _hash_and_blind(secret: bytes, ids: Sequence[str]) -> Bytes:
    return curve.blind(secret, curve.hash_to_points(ids))


def _pieces(batch: list[str] | Bytes) -> list[Any]:
    return [batch[start : start + _PIECE] for start in range(0, max(len(batch), 1), _PIECE)]


def _as_arrow(tags: Bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(TAG_BYTES), len(tags), [None, pa.py_buffer(tags.tobytes())])
