import socket
from contextlib import closing
from datetime import datetime

import pytest
from playwright.sync_api import expect

from fedflow.services.automation import schedules
from fedflow.services.site import Site
from fedflow.store import lease
from tests.board.examples import train
from tests.board.steps import act, ask, confirm, fact, fits_a_phone, rows, state, submit
from tests.board.test_tables import HOSTILE
from tests.sites import paired, probe_job


@pytest.fixture(scope="module")
def sites(browser, tmp_path_factory):
    """Their webhook is a port that is taken, and where nothing listens."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = f"http://127.0.0.1:{deaf.getsockname()[1]}/hook"
        with paired(tmp_path_factory.mktemp("pages"), slots=1, webhook_urls=hook) as servers:
            yield servers


def visit(page, server, route):
    page.set_extra_http_headers({"Authorization": server.http.headers["Authorization"]})
    page.goto(f"{server.url}/#/{route}")


def test_the_queue_shows_who_holds_a_slot_and_who_is_next_and_takes_orders(page, sites, axe):
    guest, host = sites
    theirs = guest.submit(*probe_job(seconds=600))
    host.wait_until_working(theirs)
    alone = probe_job(guest=10000, hosts=())
    ours = [submit(host, alone, name=name, priority=priority) for name, priority in (("low", 0), ("high", 9))]
    visit(page, host, "queue")
    expect(rows(page, "Holding slots")).to_contain_text([theirs])
    expect(rows(page, "Next")).to_contain_text(["high", "low"])
    axe()
    fits_a_phone(page)
    for verb, mode in (("Drain", "draining"), ("Pause", "paused")):
        act(page, verb)
        expect(state(page, "queue")).to_have_text(mode)
    ask(page, "Change slots")
    page.get_by_role("spinbutton").fill("3")
    confirm(page)
    expect(fact(page, "Free slots")).to_have_text("2 of 3")
    act(page, "Resume")
    assert [host.wait(job_id)["state"] for job_id in ours] == ["success", "success"]

    # Of another party's job, this site may only stop it.
    page.get_by_role("link", name=theirs).click()
    actions = page.get_by_role("group", name="Actions").get_by_role("button")
    expect(actions).to_have_text(["Edit labels", "Add note", "Download", "Stop"])
    act(page, "Stop")
    expect(state(page)).to_have_text("canceled")
    expect(actions).to_have_text(["Edit labels", "Add note", "Download"])


def test_upkeep_shows_a_failing_webhook_and_a_dry_run_that_removes_nothing(page, sites, axe):
    guest, _ = sites
    job_id = guest.wait(guest.submit(*probe_job(hosts=())))["job_id"]
    visit(page, guest, "upkeep")
    expect(rows(page, "Webhooks")).to_contain_text(["failure"])
    page.get_by_label("Keep logs").fill("0")
    ask(page, "Dry run")
    expect(rows(page, "What would go").filter(has_text=job_id)).to_contain_text("logs")
    assert guest.task_log(job_id, "probe_0")
    axe()
    fits_a_phone(page)
    page.set_viewport_size({"width": 380, "height": 800})
    for link in page.get_by_role("navigation", name="Main").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=0.99)


def test_a_sweep_ranks_and_plots_its_trials_and_stops(page, site, axe):
    conf, dsl = probe_job()
    space = {"probe_0.seconds": [0, 600], "probe_0.rounds": [2, 1, 3]}
    sweep = {"name": "plotted", "parameters": space, "maximize": "probe_0.rounds", "max_running": 4}
    site.call("POST", "/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep})
    page.goto(f"{site.url}/#/sweeps")
    page.get_by_role("link", name="plotted").click()
    expect(rows(page, "Leaderboard").locator("strong")).to_have_text(["3", "2", "1", "–", "–", "–"])  # noqa: RUF001
    act(page, "Stop")
    expect(state(page, "sweep")).to_have_text("canceled")

    by_trial, by_parameter = page.get_by_role("slider").all()
    by_trial.press("ArrowLeft")
    expect(by_trial).to_have_attribute("aria-valuetext", "trial 2, score 1, best so far 2")
    page.get_by_label("Parameter", exact=True).select_option("probe_0.rounds")
    expect(by_parameter).to_have_attribute("aria-valuetext", "probe_0.rounds 3, score 3")
    for number in (3, 1):
        page.get_by_label(f"Tick trial {number}").check()
    best, second = (trial["job_id"] for trial in site.get("/sweeps/plotted/trials")["items"][:2])
    compare = page.get_by_role("link", name="Compare 2 jobs")
    expect(compare).to_have_attribute("href", f"#/compare?jobs={best}%2C{second}")
    axe()
    fits_a_phone(page)


def test_a_schedule_shows_its_ticks_in_its_own_zone_and_why_one_failed_and_pauses(page, site, axe):
    conf = probe_job(hosts=())[0] | {"component_parameters": {}}
    conf["job_parameters"] = {"common": {"job_type": "predict", "model_version": "absent"}}
    body = {"name": "yearly", "cron": "30 3 1 1 *", "time_zone": "Asia/Tokyo", "conf": conf}
    tick = datetime.fromisoformat(site.call("POST", "/schedules", json=body)["next_ticks"][0])
    opened = Site.open(site.home, site.settings)
    with closing(opened.db):
        schedules.fire_due(opened, lease.read(opened.db).epoch, tick.timestamp())
    page.goto(f"{site.url}/#/schedules")
    expect(rows(page, "Schedules")).to_contain_text(["not submitted"])
    page.get_by_role("link", name="yearly").click()
    ticks = page.get_by_role("list", name="Next ticks").get_by_role("listitem")
    expect(ticks).to_have_text([f"{tick.year + later}-01-01 03:30" for later in range(1, 6)])
    expect(rows(page, "Past ticks")).to_contain_text(["absent"])
    axe()
    fits_a_phone(page)
    act(page, "Pause")
    expect(ticks).to_have_count(0)
    act(page, "Resume")
    expect(state(page, "schedule")).to_have_text("active")


def test_reuse_leads_to_its_origin_and_a_model_tag_is_shown_moved_and_removed(page, site, tolerated):
    tolerated.append("status of 4")
    first = site.wait(train(site, max_iter=1))["job_id"]
    documents = site.get(f"/jobs/{first}/conf")
    conf, dsl = documents["conf"], documents["dsl"]
    conf["job_parameters"] = {"common": {"on_success": {"model_tag": {"name": "shown"}}}}
    second = submit(site, (conf, dsl), reuse=True)
    page.goto(f"{site.url}/#/dashboard?job_id={second}")
    expect(page.get_by_text("Moved the model tag shown")).to_be_visible()
    page.get_by_role("link", name=f"reused from job …{first[-8:]}").last.click()
    expect(page.get_by_role("link", name=f"job {first}")).to_have_attribute("href", f"#/dashboard?job_id={first}")

    page.get_by_role("link", name="Models").click()
    expect(rows(page, "Trained models")).to_contain_text([second, first])
    with page.expect_download() as download:
        rows(page, "Trained models").first.get_by_role("link", name="Weights of lr").click()
    assert download.value.path().read_text().startswith("feature,weight\n")
    expect(rows(page, "Model tags")).to_contain_text([second])
    ask(page, "Move")
    page.get_by_role("textbox").fill(HOSTILE)
    ask(page, "Move the tag")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("textbox").fill(first)
    confirm(page)
    expect(rows(page, "Model tags")).to_contain_text([first])
    act(page, "Remove")
    expect(page.get_by_text("No model tags yet")).to_be_visible()
