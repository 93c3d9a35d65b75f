import subprocess
import sys

from fedflow.spec.limits import MAX_JSON_BYTES


def test_every_bad_request_gets_json_in_the_one_shape(alone):
    cases = [
        ("GET", "/api/v1/nothing", None, 404, "no route"),
        ("GET", "/api/v1//jobs", None, 404, "no route"),
        ("GET", "/api/v1/jobs/%00", None, 404, "no job"),
        ("DELETE", "/api/v1/jobs", None, 405, "GET, HEAD, POST"),
        ("POST", "/api/v1/jobs", "{", 400, "not valid JSON"),
        ("POST", "/api/v1/jobs", b'{"\xff": 1}', 400, "not valid JSON"),
        ("POST", "/api/v1/jobs", "[]", 400, "JSON object"),
        ("POST", "/api/v1/jobs", "[" * 200_000, 400, "nested too deeply"),
        ("POST", "/api/v1/jobs", '{"conf": ' + '{"a":' * 500 + "1" + "}" * 501, 400, "64 levels"),
        ("POST", "/api/v1/jobs", '{"conf": {"\\ud800": NaN}}', 400, "fault"),
        ("POST", "/api/v1/jobs", '{"\\ud800": 1}', 400, "not valid"),
        ("POST", "/api/v1/jobs", '{"conf": {}, "conf": {}}', 400, '"conf" more than once'),
        ("POST", "/api/v1/jobs", " " * (MAX_JSON_BYTES + 1), 413, "8 MB"),
        ("GET", "/api/v1/jobs?limit=1&limit=2", None, 400, '"limit" more than once'),
        ("GET", f"/api/v1/jobs?offset={10**30}", None, 400, "not valid"),
    ]
    for method, path, body, status, words in cases:
        reply = alone.http.open(path, method=method, data=body)
        assert (reply.status_code, set(reply.json["error"])) == (status, {"code", "message", "faults"}), reply.text
        assert words in reply.json["error"]["message"]


def test_unknown_and_wrong_arguments_are_all_named(alone):
    faults = alone.http.get("/api/v1/jobs?limt=1&state=done&offset=-1").json["error"]["faults"]
    assert {fault["path"] for fault in faults} == {"limt", "state", "offset"}
    assert 'did you mean "limit"' in faults[-1]["message"]
    faults = alone.http.post("/api/v1/jobs", json={"config": {}}).json["error"]["faults"]
    assert {fault["path"] for fault in faults} == {"conf", "config"}
    for reply in (alone.http.get("/api/v1/site?x=1"), alone.http.post("/api/v1/jobs/1/stop", json={"x": 1})):
        assert reply.json["error"]["faults"][0]["path"] == "x"


def test_an_unexpected_error_is_logged_and_its_details_stay_home(alone, caplog):
    alone.upload("t")
    alone.uploads()[0].unlink()
    reply = alone.http.get("/api/v1/tables/demo/t/download")
    assert (reply.status_code, reply.json["error"]["code"]) == (500, "error")
    assert ".parquet" in caplog.text
    assert ".parquet" not in reply.text


def references(value):
    if isinstance(value, dict):
        yield from [value["$ref"]] if "$ref" in value else value.get("discriminator", {}).get("mapping", {}).values()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from references(item)


def test_the_openapi_document_has_every_route_and_its_references_resolve(alone):
    document = alone.http.get("/api/v1/openapi.json").json
    assert set(references(document)) == {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}
    operations = {(m.upper(), path): op for path, item in document["paths"].items() for m, op in item.items()}
    served = {
        (method, rule.rule.replace("text:", "").replace("<", "{").replace(">", "}"))
        for rule in alone.http.application.url_map.iter_rules()
        for method in rule.methods - {"HEAD"}
        if not rule.rule.startswith("/v1/")
    }
    documented = ("/api", "/healthz", "/readyz", "/metrics")
    assert set(operations) == {(method, path) for method, path in served if path.startswith(documented)}
    for (_, path), operation in operations.items():
        assert operation["summary"]
        assert sum(parameter["in"] == "path" for parameter in operation["parameters"]) == path.count("{")
    assert [p["name"] for p in operations["POST", "/api/v1/jobs"]["parameters"]] == ["Idempotency-Key"]
    assert {p["name"] for p in operations["GET", "/api/v1/jobs"]["parameters"]} >= {"state", "offset", "limit"}


def test_an_idle_app_loads_no_numerical_code_and_starts_no_thread(tmp_path):
    script = """
import sys, threading
from fedflow.home import Home
from fedflow.server.app import create_app
from fedflow.services.site import Site
site = Site.open(Home.at(sys.argv[1]))
site.db.close()
http = create_app(site).test_client()
assert site.db.engine.is_closed() and threading.active_count() == 1
assert all(http.get(f"/api/v1/{p}").status_code == 200 for p in ("jobs", "tables", "modules", "openapi.json"))
assert not {"numpy", "pyarrow", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
