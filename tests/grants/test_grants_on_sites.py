"""The guest asks and the host owns. Each test has a namespace of its own."""

import json
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from fedflow.services.disclosure import expiry
from fedflow.services.site import Site
from fedflow.store.schema import SiteRow
from tests.control.driving import GUEST, HOST, finish, own, refusal, run, submit, wait_for_reason
from tests.sites import Server, misbehaving_job, paired, probe_job, wait_for

THIRD = 10001
ROWS = "id,open,secret\na,1,2\nb,3,4\n"
WAITING = f"waiting for the approval of party {HOST}"


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grants")
    with paired(folder, (GUEST, HOST, THIRD), slots=2, peer_modules="", extra_modules=True) as servers:
        yield servers


@pytest.fixture
def sites(three):
    yield three[:2]
    for job in three[0].get("/jobs", state="waiting")["items"]:
        three[0].call("POST", f"/jobs/{job['job_id']}/stop")


@pytest.fixture
def space(sites, request):
    """The host has the table `rows` in it."""
    name = request.node.name[5:60]
    sites[1].upload(f"{name}.rows", ROWS, grant=False)
    return name


def reading(table, then=None, hosts=(HOST,), **job):
    """Only the host reads. `table` is NAMESPACE.NAME, or Reader's own parameter."""
    conf, _ = probe_job(hosts=hosts, job=job)
    source = dict(zip(("namespace", "name"), table.split("."), strict=True)) if isinstance(table, str) else table
    conf["component_parameters"] = {"common": {"reader": {"need_run": False}}}
    own(conf, "host")["reader"] = {"need_run": True, "table": source}
    components = {"reader": {"module": "Reader", "output": {"data": ["data"]}}}
    if then:
        module, parameters = then
        outputs = {"data": ["data"], **({"model": ["model"]} if module == "DataTransform" else {})}
        components["next"] = {"module": module, "input": {"data": {"data": ["reader.data"]}}, "output": outputs}
        conf["component_parameters"]["common"]["next"] = parameters
    return conf, {"components": components}


def transforming(table, **job):
    conf, dsl = reading(table, ("DataTransform", {"need_run": False}), **job)
    own(conf, "host")["next"] = {"need_run": True}
    return conf, dsl


def columns(host, job_id, component="reader"):
    return host.get(f"/jobs/{job_id}/tasks/{component}/outputs/data")["columns"]


def asks(sites, job):
    """Submit a job, or take its id, and give what the host's inbox says of it."""
    job_id = job if isinstance(job, str) else submit(sites[0], job)
    wait_for_reason(sites[0], job_id, WAITING)
    return sites[1].get(f"/approvals/{job_id}")


def problem(asked):
    (table,) = asked["tables"]
    return table["problem"]


def fedflow(site, *words):
    command = [sys.executable, "-m", "fedflow", *map(str, words), "--home", str(site.home.root)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def watch_at(server, now):
    site = Site.open(server.home)
    with closing(site.db):
        expiry.watch(site, site.db.row(SiteRow.select())["epoch"], now)


def test_a_job_waits_for_a_grant_and_gets_only_its_columns(sites, space):
    guest, host = sites
    job_id = asks(sites, reading(f"{space}.rows"))["job_id"]
    assert "this site's approval" in host.job(job_id)["reason"]
    assert f"{space}.rows" in fedflow(host, "approval", "list")
    fedflow(host, "table", "grant", f"{space}.rows", "--party", GUEST, "--columns", "open", "--expires", "30d")
    finish(sites, job_id)
    assert columns(host, job_id) == ["id", "open"]
    (made,) = host.get("/grants", namespace=space)["items"]
    assert made["jobs_used"] == 1
    assert made["grant_id"] in fedflow(guest, "table", "grants", "--received")


def test_a_namespaces_grant_follows_new_tables_and_versions_but_not_new_columns(sites, space):
    host = sites[1]
    host.grant(space, GUEST)
    host.upload(f"{space}.later", "id,newer,open\na,1,2\n", grant=False)
    assert columns(host, run(sites, reading(f"{space}.later"))["job_id"]) == ["id", "open"]


def test_a_missing_table_looks_like_a_forbidden_one_until_it_is_approved(sites, space):
    guest, host = sites
    there, missing = (asks(sites, reading(f"{space}.{name}")) for name in ("rows", "none"))
    assert [asked["tables"][0]["exists"] for asked in (there, missing)] == [True, False]
    seen = [guest.job(asked["job_id"]) for asked in (there, missing)]
    assert [(job["state"], job["reason"], job["cause"]) for job in seen] == [("waiting", WAITING, None)] * 2
    host.call("POST", f"/approvals/{missing['job_id']}/approve")
    assert finish(sites, missing["job_id"], "failed")["cause"]["code"] == "table_missing"


def test_an_approval_is_for_the_one_run_that_the_owner_saw(sites, space):
    guest, host = sites
    job_id = asks(sites, reading(f"{space}.rows"))["job_id"]
    host.call("POST", f"/approvals/{job_id}/approve")
    finish(sites, job_id)
    assert columns(host, job_id) == ["id", "open", "secret"]

    host.grant(f"{space}.rows", GUEST, columns=["open"])
    guest.call("POST", f"/jobs/{job_id}/rerun", json={"component": "reader"})
    assert "lacks columns" in problem(asked := asks(sites, job_id))
    assert "secret" not in problem(asked), "a dry run tells it to the initiator"
    assert refusal(host, f"/approvals/{job_id}/approve")[0] == 409
    shown = fedflow(host, "approval", "show", job_id)
    assert "open, secret" in shown and f"approve {job_id} --run 1" in shown
    fedflow(host, "approval", "approve", job_id, "--run", 1)
    finish(sites, job_id)


def test_a_rejections_reason_reaches_the_initiator_alone(three, sites, space):
    _, host, third = three
    job_id = asks(sites, reading(f"{space}.rows", ("Probe", {}), hosts=(HOST, THIRD)))["job_id"]
    wait_for_reason(third, job_id, "another party's approval")
    fedflow(host, "approval", "reject", job_id, "--reason", "Ask <b>Zoë</b>\x1b[2J\nfirst")
    cause = finish(three, job_id, "failed")["cause"]
    assert (cause["code"], cause["party_id"]) == ("rejected", HOST)
    assert "Ask <b>Zoë</b> [2J first" in cause["message"]
    assert third.job(job_id)["cause"]["code"] == "rejected"
    assert "Ask <b>" not in json.dumps(third.job(job_id))
    assert refusal(host, f"/approvals/{job_id}/approve")[0] == 409


def test_limits_on_modules_and_on_the_number_of_jobs_hold(sites, space):
    guest, host = sites
    host.grant(f"{space}.rows", GUEST, modules=["Intersection"], max_jobs=1)
    assert "does not allow Probe" in problem(asks(sites, reading(f"{space}.rows", ("Probe", {}))))
    job_id = run(sites, reading(f"{space}.rows"))["job_id"]
    guest.call("POST", f"/jobs/{job_id}/rerun", json={"component": "reader"})
    assert "has been used for all" in problem(asks(sites, job_id))
    assert host.get("/grants", namespace=space)["items"][0]["state"] == "used_up"


def test_limits_follow_the_data_into_outputs_models_and_reused_results(sites, space):
    host, table = sites[1], f"{space}.rows"
    wide = host.grant(table, GUEST)
    first = run(sites, transforming(table))["job_id"]
    host.call("DELETE", f"/grants/{wide['grant_id']}")
    output = reading({"job_id": first, "component_name": "next"})
    assert "has been revoked" in problem(asks(sites, output))

    host.grant(table, GUEST, columns=["open"])
    assert "lacks columns" in problem(asks(sites, output))
    narrow = run(sites, transforming(table), reuse=True)["job_id"]
    assert columns(host, narrow, "next") == ["id", "open"]
    inherited = transforming(table, inheritance_info={"job_id": narrow, "component_list": ["reader", "next"]})
    run(sites, inherited)

    host.upload(f"{space}.fresh", ROWS, grant=False)
    host.grant(f"{space}.fresh", GUEST, job_type="predict")
    assert "only for jobs of the type predict" in problem(asks(sites, transforming(f"{space}.fresh")))
    conf, _ = reading(f"{space}.fresh", job_type="predict", model_version=first)
    asked = asks(sites, (conf, None))
    assert {each["name"]: bool(each["problem"]) for each in asked["tables"]} == {"fresh": False, "rows": True}
    host.grant(table, GUEST, job_type="predict")
    finish(sites, asked["job_id"])


def test_revoking_stops_the_job_that_relies_on_the_grant_and_no_other(sites, space):
    guest, host = sites
    host.upload(f"{space}.other", ROWS)
    grant = host.grant(f"{space}.rows", GUEST)
    doomed, spared = (submit(guest, reading(f"{space}.{n}", ("Probe", {"seconds": 300}))) for n in ("rows", "other"))
    wait_for(lambda: all(host.task_log(job_id, "next") for job_id in (doomed, spared)), "both to run")
    assert fedflow(host, "table", "revoke", grant["grant_id"]).splitlines()[1:] == [f"Stopped job {doomed}"]
    assert finish(sites, doomed, "canceled")["cause"]["code"] == "revoked"
    assert host.job(spared)["state"] == "running"
    guest.call("POST", f"/jobs/{spared}/stop")
    assert host.get("/audit", action="grant.revoke")["items"][0]["details"]["grant_id"] == grant["grant_id"]


def test_both_sides_are_warned_of_an_expiry_which_then_stops_the_job(sites, space, caplog):
    guest, host = sites
    grant = host.grant(f"{space}.rows", GUEST, expires_at=in_days(6))
    job_id = submit(guest, reading(f"{space}.rows", ("Probe", {"seconds": 300})))
    watch_at(guest, time.time() + 3600)  # each pass asks one peer
    watch_at(guest, time.time() + 3600)
    warned = [[(w["direction"], w["grant_id"]) for w in site.get("/grants/warnings")["items"]] for site in sites]
    assert warned == [[("received", grant["grant_id"])], [("given", grant["grant_id"])]]
    wait_for(lambda: f"from party {HOST} expires" in caplog.text + guest.log.read_text(), "a line in the log")

    wait_for(lambda: host.task_log(job_id, "next"), "it to run")
    watch_at(host, time.time() + 6.5 * 86_400)
    assert finish(sites, job_id, "canceled")["cause"]["code"] == "revoked"
    host.grant(space, GUEST)
    assert not host.get("/grants/warnings")["items"]


def test_a_plug_in_and_an_oversized_probe_need_consent(sites, space):
    assert "over 600 seconds" in asks(sites, probe_job(seconds=601))["modules"][0]["problem"]
    conf, dsl = reading(f"{space}.rows")
    conf["component_parameters"]["common"]["bad"] = {"act": "return"}
    dsl["components"]["bad"] = {"module": "Misbehave"}
    sites[1].grant(f"{space}.rows", GUEST)
    asked = asks(sites, (conf, dsl))
    assert {"name": "Misbehave", "problem": "it is a plug-in"} in asked["modules"]
    sites[1].grant(f"{space}.rows", GUEST, modules=["Misbehave"])
    finish(sites, asked["job_id"])
    sites[1].grant(f"{space}.rows", GUEST)  # a newer grant that names no module takes no consent away
    finish(sites, sites[0].submit(conf, dsl))

    sites[1].upload(f"{space}.patients", ROWS)
    dsl["components"]["second"] = dsl["components"]["reader"]
    conf["component_parameters"]["common"]["second"] = {"need_run": False}
    own(conf, "host")["second"] = {"need_run": True, "table": {"namespace": space, "name": "patients"}}
    assert {"name": "Misbehave", "problem": "it is a plug-in"} in asks(sites, (conf, dsl))["modules"]


def test_a_waiting_job_whose_plug_in_is_removed_fails_and_harms_no_other(sites):
    guest, host = sites
    job_id = asks(sites, misbehaving_job({"act": "return"}, {"act": "return"}))["job_id"]
    host.stop()
    path, host.variables["FEDFLOW_PLUGIN_FOLDER"] = host.variables["FEDFLOW_PLUGIN_FOLDER"], ""
    try:
        assert host.start().wait(job_id)["cause"]["code"] == "module_mismatch"
        assert guest.wait(guest.submit(*probe_job()))["state"] == "success"
    finally:
        host.stop()
        host.variables["FEDFLOW_PLUGIN_FOLDER"] = path
        host.start().wait_for_links()


def test_a_party_hears_only_of_its_own_grants_and_a_peer_that_is_down_is_named(three, tmp_path):
    guest, host, third = three
    guest.upload("lent.rows", ROWS, grant=False)
    guest.grant("lent.rows", HOST)
    with closing(Server(tmp_path / "absent", 8)) as absent:
        host.trust(absent.card)
    down, up = host.get("/grants/received")["items"]
    assert down["problem"] and not down["grants"]
    assert [grant["namespace"] for grant in up["grants"]] == ["lent"]
    assert [(peer["problem"], peer["grants"]) for peer in third.get("/grants/received")["items"]] == [(None, [])]


def test_a_grant_that_cannot_be_honoured_is_refused_by_name(sites, space):
    for change, words in [
        ({"party_id": 5}, "not paired with party 5"),
        ({"name": "none"}, "name the columns"),
        ({"name": "a/b"}, "slash"),
        ({"columns": ["opne"]}, 'no column "opne"'),
        ({"modules": ["Nonesuch"]}, 'no module "Nonesuch"'),
        ({"expires_at": in_days(-1)}, "in the future"),
        ({"max_jobs": 0}, "max_jobs"),
    ]:
        status, message = refusal(
            sites[1], "/grants", **{"party_id": GUEST, "namespace": space, "name": "rows"} | change
        )
        assert status == 400 and words in message
    assert not sites[1].get("/grants", namespace=space)["items"]
