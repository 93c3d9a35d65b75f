import pytest


def test_a_paired_site_takes_only_its_very_token_and_tells_a_stranger_nothing_of_its_routes(serve):
    http = serve(9999).http
    right = http.environ_base.pop("HTTP_AUTHORIZATION")
    for path in ("/api/v1/jobs", "/v1/none", "/none"):
        for wrong in (None, "Bearer ", "Bearer é", right[:-1], right + "x", right.replace("Bearer", "Basic")):
            reply = http.get(path, headers={"Authorization": wrong} if wrong else {})
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        assert http.get(path, headers={"Authorization": right}).status_code != 401
    assert http.post("/v1/job/query").json["retcode"] == 401
    health = http.get("/readyz")
    assert (health.status_code, health.json["error"]["message"]) == (503, "this site's scheduler is not running")


def test_an_empty_token_file_lets_nobody_in(serve):
    served = serve(9999)
    served.site.home.token.write_text("\n")
    for header in ("Bearer", "Bearer  ", "Bearer \xa0"):
        assert served.http.get("/api/v1/site", headers={"Authorization": header}).status_code == 401


def test_standalone_mode_answers_only_under_its_own_names(serve):
    http = serve(public_url="https://Flow.example/fed").http
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:9380", "[::1]:9380", "flow.example"):
        assert http.get("/api/v1/site", headers={"Host": host}).status_code == 200, host
    for host in ("other.example", "localhost.other.example", "127.0.0.1.example:9380", "other.example@localhost"):
        for path in ("/api/v1/site", "/v1/job/query", "/healthz"):
            assert http.get(path, headers={"Host": host}).status_code == 403, host
    proxied = {"Host": "flow.example", "Origin": "https://flow.example"}
    assert http.get("/api/v1/site", headers=proxied).status_code == 200


@pytest.mark.parametrize("origin", ["null", "", "http://other.example", "http://localhost:81", "https://localhost"])
def test_standalone_mode_refuses_a_page_of_another_origin(alone, probe, origin):
    assert alone.http.post("/api/v1/jobs", json=probe, headers={"Origin": origin}).status_code == 403
    assert alone.http.post("/v1/job/stop", headers={"Origin": origin}).status_code == 403
    assert alone.http.get("/api/v1/jobs", headers={"Origin": "http://localhost"}).json["total"] == 0
