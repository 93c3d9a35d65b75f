import re

import pytest
from playwright.sync_api import expect

from fedflow.home import AttemptKey
from fedflow.spec.members import Member
from fedflow.spec.results import Point
from tests.board.examples import train
from tests.results import trees_and_bins
from tests.sites import misbehaving_job, probe_job

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def trained(site):
    job_id = train(site, max_iter=5)
    assert site.wait(job_id)["state"] == "success"
    return job_id


def visit(page, site, job_id, query=""):
    page.goto(f"{site.url}/index.html#/details?job_id={job_id}&role=guest&party_id=9999{query}")


def reported(site, job_id, component, name):
    results = site.get(f"/jobs/{job_id}/tasks/{component}/metrics")["results"]
    return next(result for result in results if result["name"] == name)


def numbers(cells):
    return [float(text) for text in cells.all_inner_texts()]


def test_a_finished_job_opens_on_its_evaluation_and_its_roc_curve_can_be_read(page, site, trained, axe):
    visit(page, site, trained)
    roc = reported(site, trained, "evaluation", "roc")
    card = page.locator("section", has=page.get_by_role("heading", name="ROC"))
    chart = card.get_by_role("slider")
    chart.press("Home")
    expect(chart).to_have_attribute("aria-valuetext", "false positive rate 0, roc 0")
    chart.press("PageUp")
    expect(chart).not_to_have_attribute("aria-valuenow", "1")
    index = int(chart.get_attribute("aria-valuenow")) - 1
    assert numbers(card.locator("output")) == pytest.approx([roc["x"][index], roc["series"]["roc"][index]], abs=1e-4)
    chart.hover(position={"x": chart.bounding_box()["width"] - 1, "y": 5})
    expect(chart).to_have_attribute("aria-valuetext", "false positive rate 1, roc 1")

    scores = reported(site, trained, "evaluation", "scores")["values"]
    assert numbers(page.locator(".scores dd")) == pytest.approx(list(scores.values()), abs=1e-4)
    counts = reported(site, trained, "evaluation", "confusion_matrix")["counts"]
    assert numbers(page.locator(".confusion strong")) == [*counts[0], *counts[1]]
    axe()


def test_a_model_shows_its_loss_weights_and_effective_parameters(page, site, trained):
    visit(page, site, trained, "&component=lr")
    page.get_by_role("button", name="Show as table").click()
    loss = reported(site, trained, "lr", "loss")["series"]["loss"]
    cells = page.get_by_role("table", name="Loss").locator("td:last-child")
    expect(cells).to_have_count(len(loss))
    assert numbers(cells) == pytest.approx(loss, rel=1e-3)
    weights = sorted(reported(site, trained, "lr", "weights")["values"].values(), key=abs, reverse=True)
    assert numbers(page.get_by_role("table", name="Weights").locator("td.numeric")) == pytest.approx(weights, rel=1e-3)

    page.get_by_role("link", name="Model", exact=True).click()
    expect(page.get_by_role("group", name="Model")).to_contain_text('"intercept"')
    page.get_by_role("link", name="Parameters").click()
    page.reload()
    expect(page.get_by_role("row", name="max_iter 5")).to_be_visible()
    expect(page.get_by_role("row", name="init_param.fit_intercept true")).to_be_visible()


def test_a_skipped_task_says_so(page, site, trained):
    visit(page, site, trained, "&component=evaluation")
    page.get_by_label("Member").select_option(label="host 10000 (skipped)")
    expect(page.get_by_text("does not run on host 10000")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="ROC")).to_be_visible()


def test_a_failed_task_opens_on_its_log_where_a_traceback_keeps_its_level(page, site, axe):
    job_id = site.submit(*misbehaving_job({"act": "raise"}, {"act": "wait"}))
    cause = site.wait(job_id)["cause"]
    visit(page, site, job_id)
    expect(page.get_by_role("alert")).to_contain_text(cause["fix"])
    log = page.get_by_role("log")
    expect(log).to_contain_text("starts as guest")
    page.get_by_label("Level").select_option("ERROR")
    expect(log).not_to_contain_text("starts as guest")
    expect(log).to_contain_text("Traceback (most recent call last)")
    page.get_by_label("Search the log").fill('valueerror("PATIENT')
    page.reload()
    expect(log.locator("mark")).to_have_text(['ValueError("patient'])
    expect(log).not_to_contain_text("Traceback")
    axe()


def test_a_running_tasks_curve_grows_and_its_long_log_is_followed_within_bounds(page, site):
    job_id = site.submit(*probe_job(hosts=(), seconds=600))
    site.wait_until_working(job_id)
    attempt = site.tasks(job_id)[0]["attempts"][0]["attempt"]
    key = AttemptKey(job_id, "probe_0", Member("guest", 9999), attempt)
    try:
        visit(page, site, job_id)
        for step, value in enumerate([0.75, 0.5]):
            with site.home.results(key).open("a") as results:
                print(Point(name="loss", step_label="epoch", step=step, value=value).model_dump_json(), file=results)
            expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", f"epoch {step}, loss {value}")

        page.get_by_role("link", name="Log", exact=True).click()
        expect(page.get_by_role("log")).to_contain_text("starts as guest")
        with site.home.log(key).open("a") as log:
            log.write("".join(f"line {number}\n" for number in range(60_000)) + HOSTILE)
        expect(page.get_by_text(HOSTILE)).to_be_in_viewport()
        expect(page.get_by_text(re.compile(r"first 10,00\d lines are neither shown"))).to_be_visible()
        assert page.locator(".log-line").count() == 500
        page.get_by_role("log").press("Home")
        expect(page.get_by_text("lines, paused")).to_be_visible()
        page.get_by_role("button", name="Show earlier lines").click()
        expect(page.locator(".log-line")).to_have_count(1000)
        page.get_by_role("button", name="Go to the end").click()
        expect(page.get_by_text(HOSTILE)).to_be_in_viewport()
    finally:
        site.call("POST", f"/jobs/{job_id}/stop")


def test_output_rows_stay_text_and_can_be_paged_and_downloaded(page, site):
    site.upload("results.hostile", f"id,{HOSTILE}\n" + "".join(f"r{n},{HOSTILE}{n}\n" for n in range(30)))
    conf, _ = probe_job(hosts=())
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "results", "name": "hostile"}}}}
    job_id = site.submit(conf, {"components": {"reader": {"module": "Reader", "output": {"data": ["data"]}}}})
    visit(page, site, job_id, "&tab=output")
    expect(page.get_by_role("columnheader", name=HOSTILE)).to_be_visible()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("cell", name=f"{HOSTILE}29")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().count(HOSTILE) == 31


def test_trees_and_bins_can_be_chosen_and_read_and_their_names_stay_text(page, site, axe):
    job_id = site.submit(*probe_job(hosts=()))
    site.wait(job_id)
    attempt = site.tasks(job_id)[0]["attempts"][0]["attempt"]
    with site.home.results(AttemptKey(job_id, "probe_0", Member("guest", 9999), attempt)).open("a") as results:
        for result in trees_and_bins(HOSTILE):
            print(result.model_dump_json(), file=results)
    page.set_viewport_size({"width": 375, "height": 800})
    visit(page, site, job_id)
    nodes = page.locator(".tree-node")
    expect(nodes).to_have_text([f"{HOSTILE} <= 40 9 rows", "yes +0.5 6 rows", "no -0.25 3 rows"])
    expect(page.get_by_role("table", name="Bins").get_by_role("row")).to_have_text(
        [re.compile(cells) for cells in ("Bin.*good.*bad.*WOE", r"<= 40\s*5\s*1\s*0.75", r"missing\s*1\s*2\s*\u2013")]
    )
    axe()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("button", name="<= 40").press("Enter")
    expect(nodes).to_have_count(1)
    page.get_by_label("Tree", exact=True).select_option(label="round 1")
    expect(nodes).to_have_text(["+0.1"])
    page.get_by_label("Column", exact=True).select_option(label=HOSTILE)
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
