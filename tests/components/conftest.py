import pickle

import pytest

from fedflow.runtime.context import Context

_shipped = set()


@pytest.fixture(autouse=True)
def batches_can_be_shipped(monkeypatch):
    """The first map of each function copies it, its batches and its results, as one on a Ray cluster would."""
    plain = Context.map

    def copy(value):
        return pickle.loads(pickle.dumps(value))

    def shipping(self, function, batches):
        inner, batches = getattr(function, "func", function), list(batches)
        if not batches or (name := (inner.__module__, inner.__qualname__)) in _shipped:
            return plain(self, function, batches)
        _shipped.add(name)
        return copy(plain(self, copy(function), copy(batches)))

    monkeypatch.setattr(Context, "map", shipping)
