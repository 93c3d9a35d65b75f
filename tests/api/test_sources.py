import json
import socket
import sqlite3
from contextlib import closing

import pytest

from fedflow.home import Home
from fedflow.spec.errors import Invalid
from fedflow.store import settings, sources
from fedflow.store.settings import Settings
from tests.databases import PASSWORD, database_name

SCHEMA = (
    "CREATE TABLE people (id VARCHAR(9), age INTEGER, score DECIMAL(4, 2), city VARCHAR(20))",
    "INSERT INTO people VALUES ('007', 31, 0.25, 'Lyon, \"2e\"'), ('7', NULL, -1.5, 'Köln')",
)
CSV = 'id,age,score,city\n007,31,0.25,"Lyon, ""2e"""\n7,,-1.5,Köln\n'
DIGITS = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i FROM n)"


@pytest.fixture(params=["sqlite", "mysql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "crm ?.db")) as connection:
            connection.executescript(";".join(SCHEMA))
        return f"sqlite:///{tmp_path}/crm ?.db"
    server = request.getfixturevalue("mysql")
    name = database_name(url := server.new_url())
    forget = "CREATE FUNCTION forget() RETURNS INT BEGIN DELETE FROM people; RETURN 1; END"
    server.run(f"USE {name}", *SCHEMA, forget, f"GRANT FILE ON *.* TO {name}@'127.0.0.1'")
    return url


def query(served, sql, source="crm", **options):
    return served.http.put(f"/api/v1/sources/{source}/tables/demo/t", data=sql, query_string=options)


def content(served, name="t"):
    path = f"/api/v1/tables/demo/{name}"
    return served.http.get(path).json["columns"], served.http.get(f"{path}/rows").json["rows"]


def test_a_query_gives_the_same_table_as_a_clean_file_and_is_audited(serve, url):
    served, sql = serve(sources={"crm": url}), "-- everyone\nSELECT * FROM people ORDER BY id;"
    assert query(served, sql).status_code == 201
    served.upload("file", CSV)
    assert content(served) == content(served, "file")
    assert query(served, sql).status_code == 409
    entries = served.http.get("/api/v1/audit").json["items"]
    assert [e["details"]["query"] for e in entries if e["action"] == "source.query"] == [sql]
    assert served.http.get("/api/v1/sources").json["items"] == [{"name": "crm"}]


def test_a_query_that_does_more_than_read_or_fails_changes_nothing(serve, url, tmp_path):
    served, out = serve(sources={"crm": url}, max_upload_mb=1), tmp_path / "out"
    assert query(served, "SELECT * FROM people").status_code == 201
    before = content(served)
    for sql, words in {
        "DELETE FROM people": "only read",
        "SELECT * FROM people; DELETE FROM people": "only read",
        "WITH a AS (SELECT 1) DELETE FROM people": "only read",
        "SELECT 'a' AS id, forget() AS x": "only read",
        f"ATTACH '{out}' AS other": "only read",
        f"SELECT * FROM people INTO OUTFILE '{out}'": "only read",
        f"SELECT 'a' AS id, LOAD_FILE('{out}') AS x": "only read",
        "SELECT * FROM nobody": "nobody",
        "SELECT * FROM people WHERE age > 99": "no rows",
        "SELECT 'a' AS id, age FROM people": "unique",
        "SELECT id, x'00ff' AS photo FROM people": "binary",
        f"SELECT a.i AS id, '{'x' * 500}' AS x FROM {DIGITS} a, {DIGITS} b": "max_upload_mb",
    }.items():
        assert words in query(served, sql, drop=True).json["error"]["message"], sql
    assert (content(served), len(served.uploads()), out.exists()) == (before, 1, False)
    assert query(served, "SELECT * FROM people", drop=True).json["rows"] == 2


def test_a_query_is_ended_when_its_time_is_up(serve, url):
    served = serve(sources={"crm": url}, max_query_seconds=0.05)
    endless = f"SELECT 'a' AS id, SUM(a.i * b.i * c.i * d.i) AS x FROM {DIGITS} a, {DIGITS} b, {DIGITS} c, {DIGITS} d"
    assert "max_query_seconds" in query(served, endless).text


def test_bind_copies_a_sources_table_and_takes_no_address(serve, url):
    served = serve(sources={"crm": url})

    def bind(**changes):
        conf = {"engine": "MYSQL", "address": {"connector_name": "crm", "name": "people"}, "drop": True}
        return served.http.post("/v1/table/bind", json={**conf, "namespace": "demo", "name": "t", **changes}).json

    assert "snapshot" in bind(id_column="city", feature_column="score, age")["data"]["notes"][0]
    assert content(served)[1][1] == ["Köln", -1.5, None]
    assert "flow data upload" in bind(engine="HDFS")["retmsg"]
    refused = bind(address={"connector_name": "crm", "name": "people", "passwd": "sesame"})["retmsg"]
    assert "credential" in refused
    assert "sesame" not in refused
    assert bind(address={"connector_name": "crm", "name": "people` WHERE `age"})["retcode"] == 100
    assert "choose from crm" in bind(address={"connector_name": "other", "name": "people"})["retmsg"]


def test_a_viewer_cannot_query_and_nobody_can_query_the_sites_own_database(serve):
    served = serve(9999, sources={"crm": "sqlite:///fedflow.db"})
    assert "own database" in query(served, "SELECT * FROM sqlite_master").text
    token = served.http.post("/api/v1/tokens", json={"name": "vera", "role": "viewer"}).json["token"]
    served.http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    assert query(served, "SELECT 1").status_code == 403


@pytest.mark.parametrize("source", ["reader@127.0.0.1:{}/site", "site@127.0.0.1:{}/crm"])
def test_the_sites_own_mysql_database_is_no_source_under_any_account(tmp_path, source):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        urls = {"crm": f"mysql://{source.format(port)}"}
        settings = Settings(database_url=f"mysql://site@127.0.0.1:{port}/site", sources=urls)
        with pytest.raises(Invalid, match="own database"):
            next(sources.rows(Home.at(tmp_path), settings, "crm", "SELECT 1"))


def test_a_refused_account_is_not_shown(serve, mysql, caplog):
    url = mysql.new_url()
    served = serve(sources={"crm": url.replace("@", "sesame@")})
    reply = query(served, "SELECT 1")
    shown = json.dumps(reply.json, ensure_ascii=False) + caplog.text + repr(served.site.settings)
    assert reply.status_code == 503
    assert not [secret for secret in (PASSWORD, "sesame", database_name(url)) if secret in shown]


def test_sources_are_read_from_a_variable_and_survive_a_save(tmp_path, monkeypatch):
    home = Home.at(tmp_path)
    monkeypatch.setenv("FEDFLOW_SOURCES", "a.b=sqlite:///a.db c=mysql://u:p@127.0.0.1/d?ssl_ca=x")
    settings.save(home, settings.load(home))
    monkeypatch.delenv("FEDFLOW_SOURCES")
    assert settings.load(home).sources == {"a.b": "sqlite:///a.db", "c": "mysql://u:p@127.0.0.1/d?ssl_ca=x"}
    with pytest.raises(Invalid) as caught:
        settings.check({"sources": "mysql://u:sesame@127.0.0.1/d"})
    assert "sesame" not in str(caught.value)
