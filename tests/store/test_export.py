import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fedflow.store import export
from fedflow.store.export import csv_chunks, preview


@pytest.fixture
def store(tmp_path):
    def store(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "table", **options)
        return tmp_path / "table"

    return store


def download(path, limit=None):
    return list(csv.reader(io.StringIO(b"".join(csv_chunks(path, limit)).decode(), newline="")))


def test_formulas_stay_text_and_numbers_stay_numbers(store):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =A1", "\tx", "\rx"]
    plain = ["-5", "a=b", 'a,"b"\nc', "é"]
    path = store({"=name": formulas + plain, "x": [-0.1] * 10 + [None], "n": [-(2**62)] * 11})
    header, *rows = download(path)
    assert header == ["'=name", "x", "n"]
    assert [row[0] for row in rows] == [f"'{formula}" for formula in formulas] + plain
    assert (rows[0][1:], rows[-1][1]) == (["-0.1", str(-(2**62))], "")


def test_a_table_without_rows_has_its_header(store):
    path = store({"id": pa.array([], pa.string())})
    assert (download(path), preview(path, 0, 10)) == ([["id"]], (["id"], []))


@pytest.mark.parametrize(("offset", "limit"), [(0, 0), (0, 100), (9, 2), (10, 10), (17, 1), (7, 15), (24, 5), (30, 5)])
def test_pages_cross_batches_and_row_groups(store, monkeypatch, offset, limit):
    monkeypatch.setattr(export, "_BATCH_CELLS", 3)
    rows = [[str(row)] for row in range(25)]
    path = store({"id": [row[0] for row in rows]}, row_group_size=10)
    assert preview(path, offset, limit) == (["id"], rows[offset : offset + limit])
    assert download(path, limit) == [["id"], *rows[:limit]]


def test_a_page_reads_only_its_own_row_groups(store):
    path = store({"id": [str(row) for row in range(30)]}, row_group_size=10)
    groups = pq.read_metadata(path)
    with path.open("r+b") as file:
        for group in (0, 2):
            file.seek(groups.row_group(group).column(0).dictionary_page_offset)
            file.write(b"\xff" * 20)
    assert preview(path, 10, 10)[1] == [[str(row)] for row in range(10, 20)]
    with pytest.raises(OSError, match="header"):
        preview(path, 9, 10)


def test_a_preview_holds_only_what_json_keeps_exact(store):
    path = store(
        {"x": [float("nan"), float("inf")], "n": [2**60, 1], "detail": [{"p": [0.5]}, None], "b": [True, None]}
    )
    rows = json.loads(json.dumps(preview(path, 0, 2)[1], allow_nan=False))
    assert rows == [[None, str(2**60), {"p": [0.5]}, True], ["inf", 1, None, None]]
    assert download(path)[1][2] == '{"p": [0.5]}'
