"""Tokens, sessions, rates, and what the audit log is told of them."""

import io
import json
import time
from collections import Counter

import pytest

from fedflow.services.automation import sweeps
from fedflow.services.callers import rates
from fedflow.services.callers.throttle import FREE_FAILURES
from fedflow.spec.attempt import Output
from fedflow.spec.causes import Cause
from fedflow.spec.job import Outcome, with_status
from fedflow.spec.results import Curve, Grid, Point, Scores
from fedflow.spec.states import State
from fedflow.store import lease
from fedflow.store.schema import AuditRow
from tests.results import trees_and_bins
from tests.sites import probe_job

PAGE = {"X-Requested-With": "fedflow"}


def client(served, role, name=None, **options):
    """One that sends a new token, which is its `secret`."""
    reply = served.http.post("/api/v1/tokens", json={"name": name or role, "role": role, **options})
    assert reply.status_code == 201, reply.text
    http = served.http.application.test_client()
    http.secret = reply.json["token"]
    http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {http.secret}"
    return http


def entries(served, *starts):
    rows = served.site.db.rows(AuditRow.select().order_by(AuditRow.number))
    return [json.loads(row["entry"]) for row in rows if row["action"].startswith(starts)]


@pytest.fixture
def clock(monkeypatch):
    """Stands still, until a test moves it."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def test_a_name_means_one_token_for_good_and_each_change_is_recorded(serve, alone):
    served = serve(9999)
    ada = client(served, "admin", "ada")
    assert ada.post("/api/v1/tokens", json={"name": "bob", "role": "viewer"}).json["created_by"] == "ada"
    first, again = (ada.delete("/api/v1/tokens/bob").json for _ in range(2))
    assert (first["state"], first) == ("revoked", again)
    for change, status in (({}, 409), ({"name": "Operator"}, 400), ({"role": "root"}, 400), ({"days": 0}, 400)):
        assert ada.post("/api/v1/tokens", json={"name": "bob", "role": "admin", **change}).status_code == status
    assert [ada.delete(f"/api/v1/tokens/{name}").status_code for name in ("operator", "nobody")] == [400, 404]
    assert ada.secret not in ada.get("/api/v1/tokens").text
    assert [(e["actor"], e["action"], e["details"]["name"]) for e in entries(served, "token.")] == [
        ("operator", "token.add", "ada"),
        ("ada", "token.add", "bob"),
        ("ada", "token.revoke", "bob"),
    ]
    assert "no sign-in" in alone.http.post("/api/v1/tokens", json={"name": "a", "role": "admin"}).text


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_sessions_and_tickets_have_their_tokens_role_and_end_with_it(serve, monkeypatch, ending):
    served = serve(9999)
    vera = client(served, "viewer", "vera", days=60 / 86_400)
    used, spare = (vera.post("/api/v1/session/tickets").json["ticket"] for _ in range(2))
    browsers = [served.http.application.test_client() for _ in range(2)]
    for browser, body in zip(browsers, ({"token": vera.secret}, {"ticket": used}), strict=True):
        told = browser.post("/api/v1/session", json=body, headers=PAGE).json
        assert told == browser.get("/api/v1/session").json
        assert (told["name"], told["role"]) == ("vera", "viewer")
        assert [browser.get(f"/api/v1/{path}").status_code for path in ("jobs", "tokens")] == [200, 403]
    assert [(e["actor"], e["details"]["by"]) for e in entries(served, "sign_in")] == [
        ("vera", "token"),
        ("vera", "ticket"),
    ]

    if ending == "revoked":
        served.http.delete("/api/v1/tokens/vera")
    else:
        later = time.time() + 61
        monkeypatch.setattr(time, "time", lambda: later)
    assert f"vera is {ending}" in vera.get("/api/v1/jobs").json["error"]["message"]
    for browser, body in zip(browsers, ({"token": vera.secret}, {"ticket": spare}), strict=True):
        assert browser.get("/api/v1/jobs").status_code == 401
        assert browser.get("/api/v1/session").json["role"] is None
        assert browser.post("/api/v1/session", json=body, headers=PAGE).status_code == 401


def test_failed_sign_ins_are_slowed_down_and_neither_lock_anyone_out_nor_flood_the_log(serve, clock):
    served = serve(9999)
    vera, stranger = client(served, "viewer"), served.http.application.test_client()

    def fail(address="127.0.0.1"):
        origin = {"REMOTE_ADDR": address}
        return stranger.post("/api/v1/session", json={"token": "guess"}, headers=PAGE, environ_overrides=origin)

    assert [fail().status_code for _ in range(FREE_FAILURES + 1)] == [401] * FREE_FAILURES + [429]
    for path in ("/api/v1/jobs", "/api/v1/session", "/v1/job/query"):
        reply = stranger.get(path, headers={"Authorization": "Bearer guess"})
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "6")
    assert vera.get("/api/v1/jobs").status_code == 200
    assert stranger.post("/api/v1/session", json={"token": vera.secret}, headers=PAGE).status_code == 200
    assert {fail(f"127.0.1.{number}").status_code for number in range(30)} == {401}
    assert len(entries(served, "sign_in.fail")) == FREE_FAILURES

    clock[0] += 61
    assert fail().status_code == 401
    last = entries(served, "sign_in.fail")[-1]
    assert (last["actor"], last["details"]) == ("stranger", {"address": "127.0.0.1", "name": None, "skipped": 34})


def test_each_token_and_each_address_has_its_own_share_of_requests(serve, clock):
    served = serve(9999, max_requests_per_second=3)
    vera, stranger = client(served, "viewer"), served.http.application.test_client()
    assert [stranger.get("/api/v1/jobs").status_code for _ in range(4)] == [401, 401, 401, 429]
    assert [vera.get("/api/v1/jobs").status_code for _ in range(4)] == [200, 200, 200, 429]
    refusal = vera.post("/v1/job/query")
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "1")
    assert "max_requests_per_second" in refusal.text
    assert served.http.get("/api/v1/jobs").status_code == 200
    assert [stranger.get(path).status_code for path in ("/readyz", "/", "/api/v1/session")] == [503, 200, 200]
    clock[0] += 1
    assert vera.get("/api/v1/jobs").status_code == 200


def test_many_addresses_take_bounded_memory_and_a_busy_one_is_not_forgotten(clock):
    rate = rates.Rate(1, burst=1)
    assert not rate.take("busy")
    for number in range(2 * rates.MAX_KEYS):
        assert not rate.take(number)
        assert rate.take("busy")
    assert len(rate) == rates.MAX_KEYS


def test_uploads_and_every_way_to_read_rows_are_recorded_under_the_callers_name(pair, probe):
    guest, _ = pair
    sam = client(guest, "submitter", "sam")
    sam.put("/api/v1/tables/demo/t", data="id,x\na,1\n")
    sam.post("/v1/data/upload?namespace=demo&table_name=u", data={"file": (io.BytesIO(b"id,x\na,1\n"), "u.csv")})
    job_id = guest.submit(probe)
    guest.set_attempts(job_id, "probe_0", outputs=(Output("data", "table", guest.file_of("t"), 1),))
    guest.write("log", job_id, "probe_0", b"a line\n")
    task, place = f"jobs/{job_id}/tasks/probe_0", {"job_id": job_id, "component_name": "probe_0"}
    paths = ["tables/demo/t/rows?limit=1", "tables/demo/t/download", f"{task}/outputs/data"]
    paths += [f"{task}/outputs/data/download", f"{task}/log", f"{task}/log?offset=2", f"jobs/{job_id}/logs/download"]
    assert {sam.get(f"/api/v1/{path}").status_code for path in paths} == {200}
    sam.post("/v1/tracking/component/output/data", json=place)
    sam.get("/v1/tracking/component/output/data/download", json=place)
    assert sam.get("/api/v1/tables/demo/none/rows").status_code == 404

    found = entries(guest, "data.", "table.")
    assert {entry["actor"] for entry in found} == {"sam"}
    assert Counter(e["action"] for e in found) == {"table.add": 2, "data.read": 3, "data.download": 4, "data.log": 1}
    assert found[2]["details"] == {"route": "get_rows", "namespace": "demo", "name": "t", "offset": 0, "limit": 1}


def test_only_an_admin_uploads_under_a_granted_name(pair):
    guest, _ = pair
    sam, rows = client(guest, "submitter"), b"id,x\na,1\n"
    version = guest.upload("t").json["version"]
    grant = guest.http.post("/api/v1/grants", json={"party_id": 10000, "namespace": "demo"})
    assert grant.status_code == 201, grant.text
    for name in ("t", "new"):
        assert sam.put(f"/api/v1/tables/demo/{name}?drop=1", data=rows).status_code == 403
        form = {"file": (io.BytesIO(rows), "t.csv")}
        assert sam.post(f"/v1/data/upload?namespace=demo&table_name={name}&drop=1", data=form).status_code == 403
    assert [table["version"] for table in sam.get("/api/v1/tables").json["items"]] == [version]
    assert sam.put("/api/v1/tables/own/t", data=rows).status_code == 201
    assert guest.upload("t", drop=True).status_code == 201


def test_a_viewer_gets_scores_and_loss_but_no_result_that_holds_single_rows(pair, probe):
    guest, _ = pair
    job_id = guest.submit(probe)
    results = [
        Scores(name="scores", values={"auc": 0.9}),
        Point(name="loss", step_label="epoch", step=0, value=1),
        Curve(name="roc", x_label="false positive rate", y_label="rate", x=[0], series={"roc": [1]}),
        Grid(name="scales", columns=["lower"], rows=[[3]]),
        *trees_and_bins("age"),
    ]
    guest.write("results", job_id, "probe_0", "".join(f"{r.model_dump_json()}\n" for r in results).encode())
    for role, count in (("viewer", 2), ("submitter", 6)):
        http = client(guest, role)
        shown = http.get(f"/api/v1/jobs/{job_id}/tasks/probe_0/metrics").json["results"]
        assert [result["name"] for result in shown] == [result.name for result in results[:count]]
        assert [t["results"] for t in http.get(f"/api/v1/jobs/{job_id}/results").json["tasks"] if t["local"]] == [shown]


def test_a_sweep_tells_a_viewer_no_details_of_a_failed_trial(pair):
    guest, _ = pair
    conf, dsl = probe_job(hosts=[])
    sweep = {"name": "s", "parameters": {"probe_0.bytes": [1]}, "maximize": "probe_0.bytes"}
    assert guest.http.post("/api/v1/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep}).status_code == 201
    epoch = lease.read(guest.site.db).epoch
    sweeps.advance(guest.site, epoch, time.time())
    outcome = Outcome(State.FAILED, Cause("bad_input", 9999, detail="the cell 4711x"))
    (trial,) = guest.http.get("/api/v1/sweeps/s/trials").json["items"]
    guest.change(trial["job_id"], lambda job: with_status(job, state=State.FAILED, outcome=outcome, phase="closed"))
    sweeps.advance(guest.site, epoch, time.time())
    for role in ("viewer", "submitter"):
        http = client(guest, role)
        for path in ("sweeps", "sweeps/s", "sweeps/s/trials"):
            assert ("4711x" in http.get(f"/api/v1/{path}").text) == (role == "submitter"), path
