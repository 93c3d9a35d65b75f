import json

from playwright.sync_api import expect

from tests.board.steps import act, ask, confirm, fact, fits_a_phone, rows, state, submit
from tests.sites import probe_job


def open_job(page, site, job_id):
    page.goto(f"{site.url}/#/dashboard?job_id={job_id}")


def node(page, name):
    return page.get_by_role("navigation", name="Components").get_by_role("link", name=name).first


def test_a_job_is_submitted_with_its_options_relabelled_and_released(page, site, axe, tolerated):
    tolerated.append("status of 4")
    first = submit(site, probe_job(hosts=()), name="board-first")
    page.goto(f"{site.url}/#/submit?from={first}")
    for label, value in {"Name": "board-next", "Tags": "a, b", "Priority": "high", "Start after job": first}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Hold it").check()
    ask(page, "Submit")
    expect(page.get_by_role("alert")).to_contain_text("priority")
    page.get_by_label("Priority").fill("7")
    ask(page, "Submit")
    expect(state(page)).to_have_text("held")
    for label, value in {"Follows": first, "Priority": "7", "Tags": "ab"}.items():
        expect(fact(page, label)).to_have_text(value)

    ask(page, "Edit labels")
    page.get_by_label("Name").fill("board-first")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(first)
    axe()
    page.get_by_label("Name").fill("board-second")
    page.get_by_label("Tags").fill("c")
    page.get_by_label("Pinned").check()
    confirm(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Job board-second")
    act(page, "Release")
    expect(state(page)).to_have_text("success")
    assert site.job("board-second").items() >= {"tags": ["c"], "pinned": True}.items()


def test_a_job_is_suspended_resumed_and_stopped_by_force(page, site):
    # The wait for a retry keeps it open, at a component boundary, for as long as the test needs.
    job_id = site.submit(*probe_job(hosts=(), fail_attempts=1, job={"auto_retries": 1, "auto_retry_delay": 600}))
    open_job(page, site, job_id)
    expect(node(page, "probe_0")).to_contain_text("1 retry")
    act(page, "Suspend")
    expect(state(page)).to_have_text("suspended")
    act(page, "Resume")
    expect(page.get_by_role("button", name="Suspend")).to_be_visible()
    assert not site.job(job_id)["held"]

    ask(page, "Stop")
    page.get_by_label("Force").check()
    with page.expect_request("**/stop") as sent:
        confirm(page)
    assert sent.value.post_data_json == {"force": True}
    expect(state(page)).to_have_text("canceled")


def test_a_rerun_starts_at_the_failure_or_a_chosen_component_and_shows_in_the_events(page, site, tolerated):
    tolerated.append("status of 4")
    conf, dsl = probe_job(hosts=(), length=2)
    conf["component_parameters"]["common"] = {"probe_1": {"fail_attempts": 99}}
    job_id = site.submit(conf, dsl)
    open_job(page, site, job_id)
    ask(page, "Rerun")
    for changes, cause in (("probe_1.fail_attempts", "Line 1 must"), ("probe_1.fail_attempts = no", "fail_attempts")):
        page.get_by_label("Changed parameters").fill(changes)
        ask(page, "Rerun the job")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(cause)
    page.get_by_label("Changed parameters").fill("probe_1.fail_attempts = 0")
    confirm(page)
    expect(state(page)).to_have_text("success")
    assert [component["attempt"] for component in site.job(job_id)["components"]] == [0, 1]

    ask(page, "Rerun")
    page.get_by_label("Start from").select_option("probe_0")
    confirm(page)
    assert [component["attempt"] for component in site.wait(job_id)["components"]] == [1, 2]
    ask(page, "Show the events")
    ends = rows(page, "Events").filter(has_text="The job").locator(".state-failed, .state-success")
    expect(ends).to_have_text(["failed", "success", "success"])
    fits_a_phone(page)

    ask(page, "Download")
    with page.expect_download() as started:
        page.get_by_role("link", name="Report").click()
    assert json.loads(started.value.path().read_text())["job"]["reruns"] == 2


def test_a_skipped_branch_says_why(page, site):
    conf, dsl = probe_job(length=3, rounds=1)
    dsl["components"]["probe_1"]["when"] = "probe_0.rounds > 5"
    open_job(page, site, site.submit(conf, dsl))
    expect(node(page, "probe_1")).to_contain_text("when probe_0.rounds > 5")
    expect(node(page, "probe_2")).to_contain_text("probe_1 was skipped")
    node(page, "probe_1").click()
    expect(page.get_by_text("skipped, because probe_0.rounds > 5 was not met")).to_be_visible()


def test_ticked_jobs_are_stopped_and_removed_and_a_refusal_is_told(page, site):
    job = probe_job(hosts=())
    kept, gone = (submit(site, job, held=True, tags=["ticked"], name=name, priority=3) for name in ("kept", "gone"))
    submit(site, job, tags=["unticked"])
    site.call("PATCH", f"/jobs/{kept}", json={"pinned": True})
    page.goto(site.url)
    page.get_by_role("button", name="ticked", exact=True).first.click()
    expect(rows(page, "Jobs")).to_contain_text(["gone", "priority 3 · pinned"])
    expect(rows(page, "Jobs").locator(".state")).to_have_text(["held", "held"])
    for job_id in (kept, gone):
        page.get_by_label(f"Tick job {job_id}").check()
    act(page, "Stop")
    expect(rows(page, "Jobs").locator(".state")).to_have_text(["canceled", "canceled"])
    act(page, "Remove")
    expect(page.get_by_role("main").get_by_role("status")).to_contain_text("pinned")
    expect(rows(page, "Jobs")).to_have_count(1)
    assert (bool(site.job(kept)), bool(site.job(gone))) == (True, False)
