"""The hosts give the guest their part of each row's score.

One host sends its part as it is. Several first agree on the pairwise masks of `crypto/masks.py` among themselves, so
the guest learns only the sum. The hosts learn nothing.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.exchange import receive, typed
from fedflow.components.vertical.share import Share
from fedflow.crypto.masks import MaskKey, Masks, open_sum
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError


def send_scores(context: Context, share: Share, tables: Mapping[str, Table]) -> None:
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
    masked = len(context.hosts) > 1
    scores = {}
    for split, table in tables.items():
        read = partial(_read_scores, len(table), np.uint64 if masked else np.float64)
        parts = [receive(context, host, "scores", read) for host in context.hosts]
        scores[split] = share.scores(table) + (open_sum(parts) if masked else parts[0])
    return scores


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
    scores: NDArray[Any] = typed(sent, np.ndarray)
    if scores.shape != (rows,) or scores.dtype != dtype or not np.isfinite(scores).all():
        raise ValueError(f"it is not {rows} finite scores")
    return scores
