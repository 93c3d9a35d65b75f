"""What the dashboard needs of the server."""

import io
import re
import time
import zipfile
from dataclasses import replace

import pytest

from fedflow.services.callers import access

PAGE = {"X-Requested-With": "fedflow"}


@pytest.fixture
def browser(serve):
    served = serve(9999)
    served.token = served.http.environ_base.pop("HTTP_AUTHORIZATION").removeprefix("Bearer ")
    return served


def sign_in(served, **body):
    return served.http.post("/api/v1/session", json=body, headers=PAGE)


def test_the_files_need_no_sign_in_and_come_with_a_strict_policy(browser):
    for path in ("/", "/index.html", "/board/main.js"):
        reply = browser.http.get(path)
        assert reply.status_code == 200
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        assert "unsafe" not in reply.headers["Content-Security-Policy"]
    assert browser.http.get("/board/../face.py").status_code == 404
    assert browser.http.get("/board/%2e%2e/face.py").status_code == 404


def test_a_session_lasts_until_sign_out_expiry_or_a_new_token(browser, monkeypatch):
    def admitted():
        status = browser.http.get("/api/v1/jobs").status_code
        assert browser.http.get("/api/v1/session").json["signed_in"] == (status == 200)
        return status == 200

    assert sign_in(browser, token="wrong").status_code == 401
    assert not admitted()
    cookie = sign_in(browser, token=browser.token).headers["Set-Cookie"]
    assert all(word in cookie for word in ("HttpOnly", "SameSite=Strict"))
    assert browser.token not in cookie
    assert admitted()

    browser.http.delete("/api/v1/session", headers=PAGE)
    browser.http.set_cookie(*cookie.partition(";")[0].split("="))
    assert not admitted()

    sign_in(browser, token=browser.token)
    later = time.time() + access.SESSION_SECONDS + 1
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        assert not admitted()

    assert sign_in(browser, token=browser.token).status_code == 200
    browser.site.home.token.write_text("another")
    assert not admitted()


@pytest.mark.parametrize("other", [{"party_id": 7}, {"public_url": "https://127.0.0.1:9392"}])
def test_sites_whose_homes_have_one_path_have_different_cookies(browser, other):
    twin = replace(browser.site, settings=browser.site.settings.model_copy(update=other))
    assert access.cookie_name(twin) != access.cookie_name(browser.site)


def test_a_ticket_works_once_and_is_no_session(browser):
    bearer = {"Authorization": f"Bearer {browser.token}"}
    ticket = browser.http.post("/api/v1/session/tickets", headers=bearer).json["ticket"]
    browser.http.set_cookie(access.cookie_name(browser.site), ticket)
    assert browser.http.get("/api/v1/jobs").status_code == 401
    assert [sign_in(browser, ticket=ticket).status_code for _ in range(2)] == [200, 401]


@pytest.mark.parametrize("headers", [{}, {**PAGE, "Origin": "http://localhost:81"}, {**PAGE, "Origin": "null"}])
def test_a_forged_request_changes_nothing(browser, headers):
    sign_in(browser, token=browser.token)
    assert browser.http.put("/api/v1/tables/a/b", data="id\n1\n", headers=headers).status_code == 403
    assert browser.http.post("/v1/job/stop", json={"job_id": "1"}, headers=headers).status_code == 403
    assert browser.http.delete("/api/v1/session", headers=headers).status_code == 403
    assert browser.http.get("/api/v1/tables").json["total"] == 0
    own = {**PAGE, "Origin": "http://localhost"}
    assert browser.http.put("/api/v1/tables/a/b", data="id\nx\n", headers=own).status_code == 201


def test_jobs_are_found_by_note_module_id_and_state(alone, probe, pipeline):
    for name in ("guest", "host"):
        alone.upload(name)
    first, second, third = alone.submit(probe), alone.submit(pipeline), alone.submit(probe)
    alone.succeed(first)
    alone.http.patch(f"/api/v1/jobs/{third}", json={"note": "Größe 100% 'best'"})

    def found(**query):
        page = alone.http.get("/api/v1/jobs", query_string=query).json
        assert page["total"] == len(page["items"])
        return [job["job_id"] for job in page["items"]]

    assert found(search="GRÖSSE 'best") == found(search="%") == [third]
    assert found(search="datatransform") == found(search=second[10:]) == [second]
    assert found(search="_") == found(initiator=10000) == found(job_type="predict") == []
    assert found(state="success,failed") == [first]
    assert found(order="asc") == [first, second, third]
    assert found(sort="duration") == [first, third, second]
    assert alone.http.get(f"/api/v1/jobs/{third}").json["note"] == "Größe 100% 'best'"
    assert alone.http.get("/api/v1/jobs?offset=9").json["total"] == 3


def test_a_jobs_logs_download_as_one_archive(alone, probe):
    job_id = alone.submit(probe)
    alone.write("log", job_id, "probe_0", b"a line\n" * 100_000)
    with zipfile.ZipFile(io.BytesIO(alone.http.get(f"/api/v1/jobs/{job_id}/logs/download").data)) as archive:
        assert archive.read(f"{job_id}/guest/9999/probe_0/0.log") == b"a line\n" * 100_000


def test_every_example_is_valid_here_once_its_tables_are_uploaded(alone, pair):
    for served, tables in ((alone, 3), (pair[1], 1)):
        for example in served.http.get("/api/v1/examples").json["items"]:
            assert served.http.post(f"/api/v1/examples/{example['name']}/tables").json["missing_tables"] == []
            job = {"conf": example["conf"], "dsl": example["dsl"]}
            assert served.http.post("/api/v1/jobs/check", json=job).json["valid"]
        assert served.http.get("/api/v1/tables").json["total"] == tables


def test_a_browser_may_keep_the_files_of_this_edition_only(alone):
    page = alone.http.get("/index.html")
    script = re.search(r'src="(board/@\w+/main.js)"', page.text)[1]
    assert page.headers["Cache-Control"] == "no-cache"
    for path, caching in ((script, "max-age=31536000, immutable"), ("board/@older/main.js", "no-cache")):
        with alone.http.get(f"/{path}") as reply:
            assert (reply.status_code, reply.headers["Cache-Control"]) == (200, caching)
