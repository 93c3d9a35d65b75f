"""Schedules on paired sites."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from tests.schedules.driving import fire, refusal, run
from tests.sites import probe_job, wait_for

EXAMPLES = Path(__file__).parents[2] / "conf" / "examples"
# Half a year away, so that the site's own clock fires nothing.
MONTH = (datetime.now().month + 5) % 12 + 1
YEARLY = f"0 6 1 {MONTH} *"


@pytest.fixture
def guest(sites):
    yield sites[0]
    for schedule in sites[0].get("/schedules")["items"]:
        sites[0].call("DELETE", f"/schedules/{schedule['name']}")


def body(name, job=None, **options):
    conf, dsl = job or probe_job()
    return {"name": name, "cron": YEARLY, "conf": conf, "dsl": dsl, **options}


def add(server, name, job=None, **options):
    return server.call("POST", "/schedules", json=body(name, job, **options))["next_ticks"]


def firings(server, name):
    return server.get(f"/schedules/{name}/firings")["items"][::-1]


def reading(table, **parameters):
    conf, _ = probe_job(job={"wait_for_tables": True, **parameters})
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "late", "name": table}}}}
    return conf, {"components": {"reader": {"module": "Reader", "output": {"data": ["data"]}}}}


def test_a_monthly_run_waits_for_a_late_partner_and_hands_its_model_to_the_next_schedule(guest, sites, tmp_path):
    host = sites[1]
    conf, dsl = (json.loads((EXAMPLES / f"hetero_lr_{kind}.json").read_text()) for kind in ("conf", "dsl"))
    conf["component_parameters"]["common"]["lr"]["max_iter"] = 2
    for role in conf["component_parameters"]["role"].values():
        role["0"]["reader"]["table"]["name"] += "_{tick-1month:%m}"
    on_success = {
        "save": [{"output": "lr.data", "namespace": "scores", "name": "m{tick:%Y%m}"}],
        "model_tag": {"name": "production", "when": "evaluation.auc > 0.5"},
    }
    conf["job_parameters"] = {"common": {"wait_for_tables": True, "on_success": on_success}}
    (tmp_path / "conf.json").write_text(json.dumps({**conf, "dsl": dsl}))
    options = ("--time-zone", "Asia/Tokyo", "-c", tmp_path / "conf.json", "--tag", "risk", "--priority", 3)
    assert "06:00 +09:00" in run(guest, "schedule", "add", "train", "--cron", YEARLY, *options)
    tick = guest.get("/schedules/train")["next_ticks"][0]

    readers = {role: {"0": {"reader": of["0"]["reader"]}} for role, of in conf["component_parameters"]["role"].items()}
    predicting = {"job_type": "predict", "model_version": "production"}
    scoring = {**conf, "job_parameters": {"common": predicting}, "component_parameters": {"role": readers}}
    early, later, *_ = add(guest, "score", (scoring, None), cron=f"0,30 7 1 {MONTH} *", time_zone="Asia/Tokyo")

    previous = f"{(MONTH - 2) % 12 + 1:02}"
    guest.upload(f"example.lender_{previous}", (EXAMPLES / "example.lender.csv").read_text())
    host.upload(f"example.shop_{MONTH:02}", (EXAMPLES / "example.shop.csv").read_text())
    host.grant("example", guest.party)
    fire(guest, tick)
    fire(guest, early)
    (training,), (failed,) = firings(guest, "train"), firings(guest, "score")
    assert failed["outcome"] == "failed"
    assert 'no model "production"' in failed["reason"]
    told = [event for event in guest.get("/events", limit=1000)["items"] if event["schedule"]]
    assert [(event["type"], event["schedule"], event["job_id"]) for event in told] == [
        ("schedule.failed", "score", None)
    ]
    wait_for(lambda: f"shop_{previous}" in (host.job(training["job_id"]).get("reason") or ""), "the job to wait")

    host.upload(f"example.shop_{previous}", (EXAMPLES / "example.shop.csv").read_text())
    job = guest.wait(training["job_id"])
    assert (job["state"], job["tags"], job["priority"]) == ("success", ["risk", "train"], 3)
    assert guest.get(f"/tables/scores/m{tick[:4]}{MONTH:02}")
    fire(guest, later)
    assert guest.wait(firings(guest, "score")[1]["job_id"])["state"] == "success"
    shown = run(guest, "schedule", "show", "score")
    assert "job success" in shown
    assert 'no model "production"' in shown


@pytest.mark.parametrize(
    ("overlap", "outcome", "state"),
    [("allow", "submitted", "waiting"), ("skip", "skipped", "waiting"), ("replace", "submitted", "canceled")],
)
def test_the_overlap_rule_decides_about_a_job_that_still_waits_for_its_table(guest, overlap, outcome, state):
    ticks = add(guest, overlap, reading("t{tick:%Y}"), overlap=overlap)
    fire(guest, ticks[0])
    fire(guest, ticks[1])
    assert firings(guest, overlap)[1]["outcome"] == outcome
    wait_for(lambda: firings(guest, overlap)[0]["job_state"] == state)
    guest.call("POST", "/jobs/stop", json={"tag": overlap})
    fire(guest, ticks[2])
    last = firings(guest, overlap)[2]
    assert (last["outcome"], last["reason"]) == ("submitted", None)
    guest.call("POST", f"/jobs/{last['job_id']}/stop")


def test_the_missed_rule_decides_what_fires_after_an_outage(guest):
    for rule in ("latest", "all", "skip"):
        ticks = add(guest, f"missed-{rule}", missed=rule)
    for _ in range(4):
        fire(guest, ticks[2], late=3600)
    seen = {s["name"]: firings(guest, s["name"]) for s in guest.get("/schedules")["items"]}
    assert {name: [(f["tick"], f["outcome"]) for f in found] for name, found in seen.items()} == {
        "missed-all": [(tick, "submitted") for tick in ticks[:3]],
        "missed-latest": [(ticks[0], "missed"), (ticks[2], "submitted")],
        "missed-skip": [(ticks[0], "missed")],
    }
    assert {schedule["next_ticks"][0] for schedule in guest.get("/schedules")["items"]} == {ticks[3]}


def test_a_paused_schedule_fires_nothing_and_resuming_repeats_no_tick(guest):
    ticks = add(guest, "nap")
    fire(guest, ticks[0])
    run(guest, "schedule", "pause", "nap")
    fire(guest, ticks[1])
    assert [firing["tick"] for firing in firings(guest, "nap")] == ticks[:1]
    assert "paused" in run(guest, "schedule", "list")
    assert json.loads(run(guest, "schedule", "resume", "nap", "--json"))["next_ticks"][0] == ticks[1]
    run(guest, "schedule", "remove", "nap")
    assert refusal(guest, "GET", "/schedules/nap")[0] == 404
    add(guest, "nap")
    assert firings(guest, "nap") == []
    assert refusal(guest, "POST", "/schedules", json=body("nap"))[0] == 409


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"cron": "0 0 31 4 *"}, "cron"),
        ({"time_zone": "Mars/Olympus"}, "time_zone"),
        ({"held": True}, "held"),
        ({"job": reading("{tick:%Q}")}, "conf.component_parameters.common.reader.table.name"),
        ({"job": reading("t", wait_for_tables="yes")}, "conf.job_parameters.common.wait_for_tables"),
        ({"job": probe_job(hosts=(7,), job={"job_type": "predict", "model_version": "soon"})}, "conf.role.host[0]"),
        ({"job": probe_job(job={"job_type": "predict", "model_version": "1"})}, "conf.job_parameters.common.model_"),
    ],
)
def test_a_bad_schedule_is_refused_with_the_place_of_its_fault(guest, change, path):
    status, error = refusal(guest, "POST", "/schedules", json=body("bad", **change))
    assert status == 400
    assert error["faults"][0]["path"].startswith(path), error
    assert guest.get("/schedules")["total"] == 0
