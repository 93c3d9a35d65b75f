"""Check what another member sent. Each check raises an error that `receive` turns into the cause `bad_message`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

Value = TypeVar("Value")


def receive(context: Context, sender: Member, kind: str, read: Callable[[Any], Value]) -> Value:
    """The next message, as `read` understands it. If `read` cannot, the task fails with `bad_message`."""
    message = context.receive(sender, kind)
    with reading(sender, kind):
        return read(message)


@contextmanager
def reading(sender: Member, kind: str) -> Iterator[None]:
    """The sender is blamed for what goes wrong in the block."""
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise TaskError("bad_message", f"{sender} sent a malformed {kind!r}: {error}") from error


def typed(value: object, kind: type[Value]) -> Value:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def listed(value: object, kind: type[Value]) -> list[Value]:
    return [typed(entry, kind) for entry in typed(value, list)]


def between(value: object, lowest: int, highest: int) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise ValueError(f"expected a whole number from {lowest} to {highest}")
    return value


def shaped(value: object, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    array: NDArray[Any] = typed(value, np.ndarray)
    if array.dtype != np.dtype(dtype) or array.shape != shape:
        raise ValueError(f"expected an array of {np.dtype(dtype)} with the shape {shape}")
    return array


def flags(value: object, count: int) -> NDArray[np.bool_]:
    """They cross eight to a byte, as `numpy.packbits` writes them."""
    return np.unpackbits(shaped(value, np.uint8, (-(-count // 8),)), count=count).astype(bool)
