import io
import json
from urllib.parse import quote

NAME = {"namespace": "demo", "table_name": "t"}


def call(served, route, **body):
    return served.http.post(f"/v1/{route}", json=body).json


def upload(served, text="id,y,x\na,1,0.5\nb,0,2\n", **options):
    query = quote(json.dumps({**NAME, "drop": 1, **options}))
    return served.http.post(f"/v1/data/upload?{query}", data={"file": (io.BytesIO(text.encode()), "t.csv")}).json


def content(served, name="t"):
    path = f"/api/v1/tables/demo/{name}"
    return served.http.get(path).json["columns"], served.http.get(f"{path}/rows").json["rows"]


def test_info_and_history_follow_uploads_and_deletions(alone, probe):
    assert call(alone, "table/table_info", **NAME)["data"]["exist"] == 0
    first, second = upload(alone)["jobId"], upload(alone, table_name="u")["jobId"]
    other = alone.submit(probe)
    info = call(alone, "table/table_info", **NAME)["data"]
    assert (info["exist"], info["count"], info["schema"]) == (1, 2, {"header": "y,x", "meta": {}, "sid": "id"})

    def history(**body):
        return [job_id for entry in call(alone, "data/upload/history", **body)["data"] for job_id in entry]

    assert (history(), history(limit=1), history(job_id=first)) == ([second, first], [second], [first])
    assert history(job_id=other) == []
    assert "`fedflow remove`" in call(alone, "table/delete", **NAME, job_id=first)["retmsg"]
    assert [call(alone, "table/delete", **NAME)["retcode"] for _ in range(2)] == [0, 101]
    assert (history(), len(alone.uploads())) == ([second], 1)


def test_download_writes_only_inside_the_download_folder(serve, tmp_path):
    closed, served = serve(), serve(download_folder=str(tmp_path))
    upload(closed), upload(served)
    assert "download_folder" in call(closed, "data/download", **NAME, output_path=str(tmp_path / "t.csv"))["retmsg"]
    (tmp_path / "link").symlink_to(tmp_path.parent)
    for path in ("../t.csv", "link/t.csv", str(served.site.home.root / "t.csv"), ".", "a\0"):
        assert "must name a file inside" in call(served, "data/download", **NAME, output_path=path)["retmsg"]
    job_id = call(served, "data/download", **NAME, output_path=str(tmp_path / "out/t.csv"))["jobId"]
    assert (tmp_path / "out/t.csv").read_bytes() == served.http.get("/api/v1/tables/demo/t/download").data
    assert call(served, "job/query", job_id=job_id)["data"][0]["f_status"] == "success"
    entries = served.http.get("/api/v1/audit").json["items"]
    assert [e["action"] for e in entries if "output_path" in e["details"]] == ["data.download"]


def test_download_never_writes_a_plug_in(serve, tmp_path):
    (plugins := tmp_path / "plugins").mkdir()
    served = serve(download_folder=str(tmp_path), plugin_folder=str(plugins))
    upload(served)
    assert "a plug-in" in call(served, "data/download", **NAME, output_path="plugins/rows.py")["retmsg"]
    assert not list(plugins.iterdir())


def test_download_never_replaces_a_database_that_lies_in_the_folder(serve, tmp_path):
    (source := tmp_path / "shop.db").write_bytes(b"kept")
    served = serve(download_folder=str(tmp_path), sources={"shop": f"sqlite:///{source}"})
    upload(served)
    for name in ("shop.db", "shop.db-wal"):
        assert "is a database" in call(served, "data/download", **NAME, output_path=name)["retmsg"]
    assert [path.read_bytes() for path in tmp_path.glob("shop.db*")] == [b"kept"]


def meta(**fields):
    return {"head": 0, "id_delimiter": ",", "with_meta": True, "meta": fields}


SVMLIGHT = "id,label,x0,x1,x2\n007,1,0.5,0,2\nb,0,0,0,0\nc,0,-1.5,0,0\n"
TAG_VALUES = "id,age,kg\na,31,70.5\nb,0,\n"


ALIKE = [
    ("007,1,0:0.5,2:2\nb,0\nc,0,0:-1.5\n", {}, SVMLIGHT),
    ("\ufeff# made by hand\r\n007 +1 2:2 0:.5 # first\r\n\r\nb 0\r\nc 0 0:-15e-1", {"id_delimiter": ","}, SVMLIGHT),
    ("z,1,0:9,7:9\n007,1,0:0.5,2:2\nb,0\nc,0,0:-1.5\n", {"head": 1}, SVMLIGHT),
    ("id;label;entries\n007;1;0:0,5;2:2\nb;0;;\nc;0;0:-1,5;\n", {"decimal": ","}, SVMLIGHT),
    ("a,kg:70.5,age:31\nb,kg:NA\n", {}, TAG_VALUES),
    (
        "a,kg=70.5;age=31\nb,kg=\n",
        meta(input_format="tag", tag_with_value=True, tag_value_delimiter="=", delimiter=";"),
        TAG_VALUES,
    ),
    ("a,1,tall,red\nb,0\n", meta(input_format="tag", with_label=True), "id,label,red,tall\na,1,1,1\nb,0,0,0\n"),
    ("My report\nid,tags\na,red\nb\n", {"form": "tag"}, "id,red\na,1\nb,0\n"),
    ("My report\na,red\nb\n", {"form": "tag", "head": 1}, "id,red\na,1\nb,0\n"),
    ("My report\nMarch\n007,1,0:0.5,2:2\nb,0\nc,0,0:-1.5\n", {}, SVMLIGHT),
    ("Year: 2024\nRows: 1\nid,x\na,1\n", {}, "id,x\na,1\n"),
    ("a,age:31\nb,age:2\n", {}, "id,age\na,31\nb,2\n"),
    ("a,09:00,17:30\nb,10:15,18:00\n", {"head": 0}, "id,x0,x1\na,09:00,17:30\nb,10:15,18:00\n"),
]


def test_a_sparse_file_gives_the_same_table_as_a_dense_one(alone):
    for text, options, dense in ALIKE:
        reply = upload(alone, text, **options)
        assert reply["retcode"] == 0, reply
        alone.upload("dense", dense, form="dense", drop=True)
        assert content(alone) == content(alone, "dense"), text


def test_a_row_without_tags_is_pointed_out_and_accents_make_one_column(alone):
    notes = upload(alone, "sep=,\na,gr\u00fcn\nc\nb,gru\u0308n\n", form="tag")["data"]["notes"]
    assert any("no entries, as on line 3" in note for note in notes)
    assert content(alone)[1] == [["a", 1], ["c", 0], ["b", 1]]


def test_a_header_over_each_column_keeps_pairs_as_text(alone):
    upload(alone, "id,home,away\na,2:1,0:3\nb,1:1,4:0\n")
    assert content(alone)[1] == [["a", "2:1", "0:3"], ["b", "1:1", "4:0"]]


def test_a_libsvm_file_gets_generated_ids(alone):
    text = "1 1:0.5 2:1\n1 2:3\n"
    assert "extend_sid" in upload(alone, text)["retmsg"]
    upload(alone, text, extend_sid=True)
    assert [row[1:] for row in content(alone)[1]] == [[1, 0, 0.5, 1], [1, 0, 0, 3]]


REFUSED = [
    ("a,1,0:1,1:2\nb,0:1,1:2\n", {}, "line 2 must start with its id and label"),
    ("a,0:1,1:2\nb,1,0:1\n", {}, "'1' on line 2 is not written as INDEX:VALUE"),
    ("a,0:1,1:2\nb,1:2,01:3\n", {}, "line 2 gives 'x1' twice"),
    ("a,0:1,1:2\nb,1:1e999\n", {}, "on line 2 is not a number"),
    ("a,0:1,99999999:2\n", {}, "line 1 has the index"),
    ("a\nb,0:1,1:2\n", {}, "Set `head`"),
    ("a,1,red\nb,0,tall\n", {"form": "tag"}, "Set `with_label`"),
    ("My report\nid,y,tags\na,1,red\nb,0,tall\n", {"form": "tag"}, "Set `with_label`"),
    ("My report,,\na,red,tall\nb,red,\n", {"form": "tag"}, "Line 1 has no entries"),
    ("My report, March\na,1,red\n", {"form": "tag", "with_label": 1}, "Line 1 has no entries"),
    ('{"a":1,"b":2}\n{"a":3,"b":4}\n', {}, "looks like JSON"),
    ('a,red\nb,"dark\nblue"\n', {"form": "tag"}, "line 2 does not end on that line"),
    ("a,1,vip\nb,0,age:2,kg:3\n", {}, "Line 1 has no entries"),
    ("a,age:31,vip\nb,age:2,kg:3\n", {}, "'vip' on line 1 is not written as TAG:VALUE"),
    ("a,age:31,kg:high\nb,age:2,kg:3\n", {}, "'high' of 'kg' on line 1 is not a number"),
    ("a,label,red\n", {"form": "tag"}, "The tag 'label'"),
    ("a,0:1\n", meta(with_match_id=True), "meta.with_match_id"),
    ("a,0:1\n", {**meta(input_format="sparse"), "form": "tag"}, "Make them agree"),
]


def test_a_doubtful_sparse_file_is_refused_with_the_cause(alone):
    for text, options, words in REFUSED:
        assert words in upload(alone, text, **options)["retmsg"].replace('"', "'")
        assert alone.uploads() == []
