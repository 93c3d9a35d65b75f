"""Adds up one vector from each member, and opens only the sum.

The masks are those of Bonawitz et al. (CCS 2017); see `fedflow.crypto.masks`.

1. Once in each attempt, every host sends the guest a fresh public key, and the guest sends all keys to all hosts.
2. For each sum, every host sends the guest its masked vector. The guest adds them to its own, which cancels the
   masks, and sends the sum back. That is one round trip.

Every member learns the sum, and so the sum of the others' vectors. Hosts trust the guest to pass the keys on
unchanged. If a member is lost, the sum cannot be opened: the next attempt starts with new keys.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.crypto.masks import MaskKey, Masks, open_sum
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

Number = TypeVar("Number", np.uint64, np.float64)


@dataclass(frozen=True)
class Sum:
    values: Floats
    checkpoint_due: bool  # the guest's answer, so that all members save the same steps


class SecureSum:
    """Every member makes one, and calls `add` equally often. The module declares `secure_sum_messages`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._masks = exchange_masks(context)

    def add(self, values: Floats) -> Sum:
        """Raises OverflowError, having sent nothing, if a value is too large or is not a number."""
        hidden = self._masks.hide(values)
        return self._open(hidden) if self._context.member == self._context.guest else self._contribute(hidden)

    def _open(self, own: NDArray[np.uint64]) -> Sum:
        context = self._context
        theirs = (_vector(context.receive(host, "masked_values"), np.uint64, len(own), host) for host in context.hosts)
        total = Sum(open_sum(chain([own], theirs)), context.checkpoint_due())
        for host in context.hosts:
            context.send(host, "sum", [total.values, total.checkpoint_due])
        return total

    def _contribute(self, own: NDArray[np.uint64]) -> Sum:
        context = self._context
        context.send(context.guest, "masked_values", own)
        match context.receive(context.guest, "sum"):
            case [values, bool(checkpoint_due)]:
                return Sum(_vector(values, np.float64, len(own), context.guest), checkpoint_due)
        raise TaskError("bad_message", f"{context.guest} did not send a sum")


def exchange_masks(context: Context) -> Masks:
    """Step 1, which every member takes."""
    key = MaskKey()
    if context.member != context.guest:
        context.send(context.guest, "mask_key", key.public)
        return _masks(context, key, context.receive(context.guest, "mask_keys"))
    keys = [key.public, *(context.receive(host, "mask_key") for host in context.hosts)]
    masks = _masks(context, key, keys)
    for host in context.hosts:
        context.send(host, "mask_keys", keys)
    return masks


def _masks(context: Context, own: MaskKey, keys: Any) -> Masks:
    members = 1 + len(context.hosts)
    if not isinstance(keys, list) or len(keys) != members or not all(isinstance(key, bytes) for key in keys):
        raise TaskError("bad_message", f"the masks need one public key from each of {members} members")
    try:
        return Masks(own, keys)
    except ValueError as error:
        raise TaskError("bad_message", f"the members' public keys cannot be used: {error}") from error


def _vector(value: Any, dtype: type[Number], size: int, sender: Member) -> NDArray[Number]:
    if isinstance(value, np.ndarray) and (value.dtype, value.shape) == (dtype, (size,)) and np.isfinite(value).all():
        return value
    raise TaskError("bad_message", f"{sender} did not send a vector of {size} numbers")
