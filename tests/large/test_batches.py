"""Tables by batches: modules give the same result however small the batches are."""

import numpy as np
import pyarrow as pa
import pytest

from fedflow.components import data_transform, feature_scale, intersection, reader
from fedflow.runtime import table as tables
from fedflow.runtime import wire
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Scan, Table, write_batches
from fedflow.spec.members import Member

GUEST, HOST = Member("guest", 1), Member("host", 2)
ROWS = 50


def sample(ids=range(ROWS)):
    numbers = np.random.default_rng(0).normal(size=len(ids))
    columns = {"y": np.arange(len(ids)) % 2, "a.b": pa.array(numbers, mask=numbers > 0.5), "x": numbers.round()}
    return Table(pa.table({"id": [f"c{number}" for number in ids], **columns}), label="y")


def shrink(monkeypatch):
    for name, value in (("_FEWEST_ROWS", 1), ("_BATCH_CELLS", 28), ("_TAKEN_CELLS", 36), ("_GROUP_ROWS", 16)):
        monkeypatch.setattr(tables, name, value)


def stored(path, *batches):
    with path.open("wb") as file:
        write_batches(batches, file)
    return path


def test_a_scan_gives_batches_columns_and_chosen_rows(tmp_path, monkeypatch):
    shrink(monkeypatch)
    table = sample()
    scan = Scan(stored(tmp_path / "t", table.with_rows(table.rows[:20]), table.with_rows(table.rows[20:])))
    assert (len(scan), scan.head) == (ROWS, table.with_rows(table.rows[:0]))
    assert scan.column("a.b") == table.rows["a.b"]
    positions = pa.array([None, *range(ROWS - 1, 0, -2), 3])
    for batches, most, rows in ((scan.batches(), 7, table.rows), (scan.take(positions), 9, table.rows.take(positions))):
        listed = list(batches)
        assert (max(map(len, listed)), {batch.label for batch in listed}) == (most, {"y"})
        assert pa.concat_tables(batch.rows for batch in listed) == rows


def test_a_scan_of_granted_columns_gives_no_other(tmp_path):
    scan = Scan(stored(tmp_path / "t", sample()), ["id", "x"])
    for table in (scan.head, scan.whole(), *scan.batches(), *scan.take(pa.array([1]))):
        assert (table.rows.column_names, table.label) == (["id", "x"], None)
    with pytest.raises(KeyError):
        scan.column("y")


def test_an_empty_table_keeps_its_columns_and_no_batch_at_all_is_an_error(tmp_path):
    empty = sample().with_rows(sample().rows[:0])
    scan = Scan(stored(tmp_path / "t", empty))
    assert [*scan.batches(), *scan.take(pa.array([], pa.int64()))] == [empty, empty]
    with pytest.raises(ValueError, match="at least one batch"):
        stored(tmp_path / "u")


FILLING = {"with_label": True, "missing_fill": True, "missing_fill_method": "mean"}
LEFT_JOIN = {"join_method": "left_join", "new_sample_id": True}


@pytest.mark.parametrize(
    ("package", "parameters", "inputs"),
    [
        (reader, {"table": {"namespace": "a", "name": "b"}}, [{"table": sample()}]),
        (data_transform, {**FILLING, "outlier_replace": True, "outlier_impute": [1]}, [{"data": sample()}]),
        (feature_scale, {"method": "standard_scale"}, [{"data": sample()}]),
        (intersection, LEFT_JOIN, [{"data": sample([*range(ROWS), 30, 30])}, {"data": sample(range(70, 20, -1))}]),
    ],
)
def test_a_module_gives_the_same_result_in_many_batches_as_in_one(package, parameters, inputs, monkeypatch):
    members = {member: Given(parameters, given) for member, given in zip((GUEST, HOST), inputs, strict=False)}
    whole = run_in_memory(package.MODULE, members).produced
    shrink(monkeypatch)
    assert run_in_memory(package.MODULE, members).produced == whole
    assert len(whole[GUEST].tables[0]) >= ROWS


def test_a_table_is_sent_from_its_own_memory():
    numbers = np.arange(100_000)
    pieces = wire.encode(table := pa.table({"x": numbers}))
    assert np.shares_memory(np.frombuffer(max(pieces, key=len), np.uint8), numbers)
    assert wire.decode(b"".join(pieces)) == table
