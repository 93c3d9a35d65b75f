"""Talking to every other member, and checking what they say."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

Value = TypeVar("Value")


def others(context: Context) -> list[Member]:
    return [member for member in (context.guest, *context.hosts) if member != context.member]


def receive(context: Context, sender: Member, kind: str, read: Callable[[Any], Value]) -> Value:
    """The next message, as `read` understands it. If `read` cannot, the task fails with `bad_message`."""
    message = context.receive(sender, kind)
    try:
        return read(message)
    except (ValueError, TypeError, LookupError) as error:
        raise TaskError("bad_message", f"{sender} sent a malformed {kind!r}: {error}") from error


def typed(value: object, kind: type[Value]) -> Value:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def shaped(value: object, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    array: NDArray[Any] = typed(value, np.ndarray)
    if array.dtype != np.dtype(dtype) or array.shape != shape:
        raise ValueError(f"expected an array of {np.dtype(dtype)} with the shape {shape}")
    return array
