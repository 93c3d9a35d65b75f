"""Keep pyarrow from importing pandas, which costs time and memory in a process that never uses it."""

import importlib.abc
import sys
import threading

import pyarrow as pa

_lock = threading.Lock()
_spared = threading.Event()


class _Hidden(importlib.abc.MetaPathFinder):
    """From the thread that made it, and from no other."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas" and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """pyarrow looks for pandas once, and imports it if it is installed. It looks again when a module needs it."""
    with _lock:
        if _spared.is_set():
            return
        hidden = _Hidden()
        sys.meta_path = [hidden, *sys.meta_path]  # a new list, because another thread may be walking the old one
        try:
            pa.array([0])
        finally:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not hidden]
        _spared.set()
