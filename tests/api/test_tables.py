import errno
import os
from urllib.parse import quote

import pytest


def test_an_uploaded_table_is_listed_shown_and_downloaded(alone):
    reply = alone.upload("t", "x;key\n1,5;007\n2,5;008\n", id_column="key")
    assert (reply.status_code, reply.json["rows"]) == (201, 2)
    assert reply.json["columns"] == [{"name": "key", "type": "text"}, {"name": "x", "type": "number"}]
    assert any("decimal comma" in note for note in reply.json["notes"])
    table = alone.http.get("/api/v1/tables/demo/t").json
    assert alone.http.get("/api/v1/tables").json == {"items": [table], "total": 1, "offset": 0, "limit": 100}
    rows = alone.http.get("/api/v1/tables/demo/t/rows?offset=1").json
    assert rows == {"columns": ["key", "x"], "rows": [["008", 2.5]], "total": 2}
    assert alone.http.get("/api/v1/tables/demo/t/download").text.splitlines() == ["key,x", "007,1.5", "008,2.5"]
    assert [path.stat().st_size for path in alone.uploads()] == [table["bytes"]]


def test_a_name_is_replaced_only_with_drop(alone):
    alone.upload("t")
    assert alone.upload("t", "a,1\n", head=0).status_code == 409
    assert alone.upload("t", "a,1\n", head=0, drop=1).status_code == 201
    assert alone.http.get("/api/v1/tables/demo/t/rows").json["rows"] == [["a", 1]]


def test_a_failed_upload_leaves_nothing_and_the_older_table_stays(alone, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    alone.upload("t")
    before = alone.uploads(), alone.http.get("/api/v1/tables").json
    assert "line 3" in alone.upload("t", "id,x\na,1\nb\n", drop=1).json["error"]["message"].lower()
    cut_short = {"CONTENT_LENGTH": "99", "wsgi.input_terminated": True}  # as gunicorn passes it on
    reply = alone.http.put("/api/v1/tables/demo/t?drop=1", data="id,x\na,1\n", environ_overrides=cut_short)
    assert "9 of 99 bytes" in reply.json["error"]["message"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        reply = alone.upload("t", drop=1)
    assert (reply.status_code, reply.json["error"]["code"]) == (507, "disk_full")
    assert (alone.uploads(), alone.http.get("/api/v1/tables").json) == before


@pytest.mark.parametrize("name", ["a/b", "a\nb", "a\x00", "..", "x" * 201])
def test_a_name_that_is_not_plain_text_is_refused(alone, name):
    reply = alone.upload(quote(name, safe=""))
    assert [fault["path"] for fault in reply.json["error"]["faults"]] == ["name"]


def test_a_name_stays_text_in_paths_and_headers(alone):
    name = '..\\客户 "1"; %41?#'.ljust(200, "x")
    assert alone.upload(quote(name, safe="")).json["name"] == name
    reply = alone.http.get(f"/api/v1/tables/demo/{quote(name, safe='')}/download")
    assert reply.headers["Content-Disposition"] == f"attachment; filename*=UTF-8''demo.{quote(name, safe='')}.csv"
    assert [len(path.stem) for path in alone.uploads()] == [32]
