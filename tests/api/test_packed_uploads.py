import gzip

import pytest

from tests.store.test_file_kinds import ROWS, parquet_of, rezipped, workbook

LARGE = {
    "gzip": lambda: gzip.compress(b"id\n" + b"a\n" * 2**20),
    "excel": lambda: rezipped(workbook(Data=ROWS), b"</sheetData>", b" " * 2**20 + b"</sheetData>"),
    "parquet": lambda: parquet_of({"id": range(3000), "x": ["x" * 500] * 3000}),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_small_file_that_unpacks_past_the_limit_is_refused_and_leaves_nothing(alone, kind):
    object.__setattr__(alone.site, "settings", alone.site.settings.model_copy(update={"max_upload_mb": 1}))
    content = LARGE[kind]()
    assert len(content) < 2**17
    reply = alone.upload("t", content)
    assert (reply.status_code, alone.uploads()) == (413, [])
    assert "unpacked" in reply.json["error"]["message"]


def test_a_sheet_is_chosen_and_its_parquet_download_uploads_as_the_same_table(alone):
    reply = alone.upload("t", workbook(Notes=[["id"], ["a"]], Data=ROWS), sheet="Data")
    assert "Data" in reply.json["notes"][0]
    alone.upload("again", alone.http.get("/api/v1/tables/demo/t/download?format=parquet").data)
    assert alone.http.get("/api/v1/tables/demo/again/rows").json == {"columns": ROWS[0], "rows": ROWS[1:], "total": 3}
