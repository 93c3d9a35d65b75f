import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedflow.runtime import wire
from fedflow.spec.causes import TaskError

TABLE = pa.table({"id": ["a", "b"], "x": [1.5, None]})
VALUE = {"n": 2**80, "parts": [b"abc", np.arange(6.0).reshape(2, 3).T, np.zeros((0, 4), "u1")], "table": TABLE}


def test_nested_values_come_back_equal():
    back = wire.decode(b"".join(wire.encode(VALUE)))
    assert (back["n"], back["parts"][0], back["parts"][2].shape) == (2**80, b"abc", (0, 4))
    assert np.array_equal(back["parts"][1], VALUE["parts"][1])
    assert back["table"].equals(TABLE)


@pytest.mark.parametrize("value", [np.array([object()]), {1: 2}, {"a"}, print])
def test_objects_cannot_be_sent(value):
    with pytest.raises(TypeError):
        wire.encode(value)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.data())
def test_a_message_that_is_cut_short_is_refused_by_name(data):
    encoded = b"".join(wire.encode(VALUE))
    with pytest.raises(TaskError, match="could not be read"):
        wire.decode(encoded[: data.draw(st.integers(0, len(encoded) - 9))])
