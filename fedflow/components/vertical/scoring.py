"""The hosts give the guest their part of each row's score.

One host sends its part as it is. Several first agree on the pairwise masks of `crypto/masks.py` among themselves, so
the guest learns only the sum. The hosts learn nothing. If the host's weights are split between it and the guest, the
two first multiply the host's rows by the guest's shares, with `shared_products.py`.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.receiving import receive, shaped, typed
from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.components.vertical.fixed_point import PUBLIC_BITS, VALUE_BITS, public_integers
from fedflow.components.vertical.peers import introduce
from fedflow.components.vertical.share import FRACTION_BITS, SHARE_BITS, Share, Split
from fedflow.components.vertical.shared_products import OwnFactor, Shape, TheirFactor, Whole, as_bytes, read_shares
from fedflow.crypto.masks import MaskKey, Masks, open_sum
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError

_CHUNK_ROWS = 16_384


def send_scores(context: Context, share: Share, tables: Mapping[str, Table]) -> None:
    if share.split:
        for shares in _split_scores(context, share.split, tables).values():
            context.send(context.guest, "scores", as_bytes(shares))
        return
    masks = _agree_on_masks(context) if len(context.hosts) > 1 else None
    for split, table in tables.items():
        scores = share.scores(table)
        try:
            context.send(context.guest, "scores", masks.hide(scores) if masks else scores)
        except OverflowError as error:
            raise TaskError(
                "bad_input", f"the {split} rows' scores are too large: {error}; scale the columns"
            ) from error


def gather_scores(context: Context, share: Share, tables: Mapping[str, Table]) -> dict[str, Floats]:
    if share.split:
        own = _split_scores(context, share.split, tables)
        return {name: share.scores(table) + _opened(context, own[name]) for name, table in tables.items()}
    masked = len(context.hosts) > 1
    scores = {}
    for split, table in tables.items():
        read = partial(_read_scores, len(table), np.uint64 if masked else np.float64)
        parts = [receive(context, host, "scores", read) for host in context.hosts]
        scores[split] = share.scores(table) + (open_sum(parts) if masked else parts[0])
    return scores


def _split_scores(context: Context, split: Split, tables: Mapping[str, Table]) -> dict[str, Whole]:
    """This member's share of the host's part of each score. Rows are laid side by side, to share a ciphertext."""
    weights = np.array(split.shares, object)
    team = introduce(context, 0, len(weights))
    bits = SHARE_BITS + PUBLIC_BITS + len(weights).bit_length()
    fold = Shape(1, 1, bits).packing.fields
    shape = Shape(fold * len(weights), fold, bits)
    if context.member == context.guest:
        sent = OwnFactor(context, team, shape, np.kron(np.eye(fold, dtype=object), weights[:, None]))
    else:
        received = TheirFactor(context, team, shape)
    shares = {}
    for name, table in tables.items():
        values = public_integers(feature_matrix(table, split.columns), split.columns)
        parts = [np.zeros(0, object)]
        for chunk in (values[start : start + _CHUNK_ROWS] for start in range(0, len(table), _CHUNK_ROWS)):
            lines = -(-len(chunk) // fold)
            if context.member == context.guest:
                parts.append(sent.share(lines).ravel()[: len(chunk)])
            else:
                folded = np.pad(chunk, ((0, -len(chunk) % fold), (0, 0))).reshape(lines, -1)
                parts.append(received.share(folded.T).ravel()[: len(chunk)] + chunk.astype(object) @ weights)
        shares[name] = np.concatenate(parts)
    return shares


def _opened(context: Context, own: Whole) -> Floats:
    theirs = receive(context, context.hosts[0], "scores", partial(read_shares, len(own)))
    return np.asarray((own + theirs) / 2 ** (FRACTION_BITS + VALUE_BITS), np.float64)


def _agree_on_masks(context: Context) -> Masks:
    key = MaskKey()
    partners = [host for host in context.hosts if host != context.member]
    for host in partners:
        context.send(host, "score_key", key.public)
    keys = [receive(context, host, "score_key", partial(typed, kind=bytes)) for host in partners]
    try:
        return Masks(key, [key.public, *keys])
    except ValueError as error:
        raise TaskError("bad_message", f"the hosts' keys cannot be used: {error}") from error


def _read_scores(rows: int, dtype: type[np.generic], sent: Any) -> NDArray[Any]:
    scores: NDArray[Any] = shaped(sent, dtype, (rows,))
    if not np.isfinite(scores).all():
        raise ValueError(f"it is not {rows} finite scores")
    return scores
