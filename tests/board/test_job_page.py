import json
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.sites import misbehaving_job, probe_job

EXAMPLES = Path(__file__).resolve().parents[2] / "conf/examples"


def open_job(page, site, job_id):
    page.goto(f"{site.url}/index.html#/dashboard?job_id={job_id}&role=guest&party_id=9999")


def state(page):
    return page.get_by_role("status", name="State of the job")


def nodes(page):
    return page.get_by_role("navigation", name="Components").get_by_role("link")


def test_a_submit_replys_link_shows_the_job_until_its_end(page, site, axe):
    slots = site.get("/site")["slots"]
    ahead = [site.submit(*probe_job(seconds=600)) for _ in range(slots)]
    try:
        conf, dsl = probe_job(length=2, rounds=3)
        page.goto(site.call("POST", "/jobs", json={"conf": conf, "dsl": dsl})["board_url"])
        expect(state(page)).to_have_text("waiting")
        expect(page.get_by_text("Not moving:").locator("..")).to_contain_text(f"0 of {slots} slots free")
    finally:
        for job_id in ahead:
            site.call("POST", f"/jobs/{job_id}/stop")

    expect(state(page)).to_have_text("success")
    expect(nodes(page)).to_contain_text(["success", "success"])
    expect(page.get_by_role("table", name="Parties").get_by_text("success")).to_have_count(2)
    timeline = page.get_by_role("table", name="Timeline")
    expect(timeline.get_by_text("success")).to_have_count(4)
    for phase in ("queued", "startup", "computing", "waiting"):
        expect(timeline.locator(f"tbody .phase-{phase}").first).to_be_visible()
    axe()


def test_a_job_stops_only_once_confirmed(page, site):
    job_id = site.submit(*probe_job(seconds=600))
    open_job(page, site, job_id)
    expect(state(page)).to_have_text("running")
    stop = page.get_by_role("button", name="Stop", exact=True)
    stop.click()
    page.get_by_role("button", name="Cancel").click()
    expect(stop).to_be_focused()
    assert site.job(job_id)["state"] == "running"

    stop.click()
    page.get_by_role("button", name="Stop the job").click()
    expect(state(page)).to_have_text("canceled")
    expect(stop).to_have_count(0)
    assert site.wait(job_id)["cause"]["code"] == "stopped"


def test_a_failed_job_opens_on_its_cause_and_leads_to_the_log(page, site, axe):
    job = site.wait(site.submit(*misbehaving_job({"act": "wait"}, {"act": "raise"})))
    open_job(page, site, job["job_id"])
    cause = page.get_by_role("alert")
    for part in ("Failed in bad at party 10000 (host)", "patient 4711 has an odd value", job["cause"]["fix"]):
        expect(cause).to_contain_text(part)
    axe()
    cause.get_by_role("link", name="Read the log").click()
    expect(page.get_by_text("Traceback (most recent call last)")).to_be_visible()


def test_the_conf_dsl_logs_and_outputs_download(page, site):
    conf, dsl = (json.loads((EXAMPLES / f"intersection_{part}.json").read_text()) for part in ("conf", "dsl"))
    conf = json.loads(json.dumps(conf).replace('"example"', '"downloads"'))
    conf["job_parameters"] = {"common": {"timeout": 600.0, "model_version": 2**53 + 1}}
    for name in ("lender", "shop"):
        site.upload(f"downloads.{name}", (EXAMPLES / f"example.{name}.csv").read_text())
    open_job(page, site, site.wait(site.submit(conf, dsl))["job_id"])
    expect(page.get_by_role("table", name="Input tables")).to_contain_text("downloads.shop")
    page.get_by_role("button", name="Download").click()

    def download(link):
        with page.expect_download() as started:
            link.click()
        return started.value.path()

    assert download(page.get_by_role("link", name="Conf")).read_text() == json.dumps(conf, indent=2)
    assert json.loads(download(page.get_by_role("link", name="DSL")).read_text()) == dsl
    with zipfile.ZipFile(download(page.get_by_role("link", name="Logs"))) as logs:
        assert any("host/10000" in name for name in logs.namelist())
    page.get_by_label("Outputs of").select_option("intersection")
    shared = page.get_by_role("group", name="host 10000").get_by_role("link", name="160 rows")
    assert len(download(shared).read_text().splitlines()) == 1 + 160


def test_a_large_graph_fits_a_phone_and_opens_by_keyboard(page, site):
    names = [f"a_component_with_a_very_long_name_that_ends_in_{index}" for index in range(30)]
    components = {name: {"module": "Probe", "output": {"data": ["data"]}} for name in names}
    for index, name in enumerate(names[1:]):
        components[name]["input"] = {"data": {"data": [f"{names[index // 2]}.data"]}}
    conf = probe_job()[0] | {"component_parameters": {"common": {names[0]: {"fail_attempts": 99}}}}
    job_id = site.wait(site.submit(conf, {"components": components}))["job_id"]
    page.set_viewport_size({"width": 380, "height": 800})
    open_job(page, site, job_id)
    expect(nodes(page)).to_have_count(30)
    assert len(set(nodes(page).locator("strong").all_inner_texts())) == 30
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    page.get_by_role("button", name="Fit all").click()
    page.wait_for_function("(frame) => frame.scrollWidth === frame.clientWidth", arg=page.query_selector(".graph nav"))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/details?job_id={job_id}&role=guest&party_id=9999&component={names[0]}")


def test_an_unknown_job_says_so(page, site, tolerated):
    tolerated.append("status of 404")
    open_job(page, site, "202001010000000000000")
    expect(page.get_by_text("This site has no job 202001010000000000000")).to_be_visible()
