import pytest
from playwright.sync_api import expect

from tests.sites import probe_job

HOSTILE = '<img src=x onerror="document.title=1"></textarea><script>alert(1)</script>'


@pytest.fixture(scope="module")
def jobs(site):
    """A job that succeeded and a later one that failed, which alone have the party 424242."""
    return [site.wait(site.submit(*probe_job(hosts=(424242,), fail_attempts=count)))["job_id"] for count in (0, 99)]


def listed(page):
    return page.get_by_role("table", name="Jobs").get_by_role("link")


def test_search_filter_and_order_survive_a_reload_and_the_back_button(page, site, jobs, axe):
    good, bad = jobs
    page.goto(site.url)
    page.get_by_label("Search jobs").fill("424242")
    page.wait_for_url("**/history?search=424242")
    expect(listed(page)).to_have_text([bad, good])
    expect(page.get_by_role("row").filter(has_text=bad)).to_contain_text("on purpose")
    axe()
    page.get_by_role("button", name="Submitted").click()
    expect(listed(page)).to_have_text([good, bad])
    page.get_by_label("State", exact=True).select_option("failed")
    expect(listed(page)).to_have_text([bad])

    page.reload()
    expect(page.get_by_label("Search jobs")).to_have_value("424242")
    expect(listed(page)).to_have_text([bad])
    page.go_back()
    expect(listed(page)).to_have_text([good, bad])
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Search jobs")).to_have_value("")


def test_paging_leads_back_from_past_the_end_and_keeps_the_jobs_chosen_to_compare(page, site, jobs):
    good, bad = jobs
    page.goto(f"{site.url}/#/history?search=424242&offset=25&chosen={good}")
    expect(page.get_by_text("0 of 2", exact=True)).to_be_visible()
    page.get_by_role("button", name="Previous").click()
    expect(page.get_by_label(f"Tick job {good}")).to_be_checked()
    page.get_by_label(f"Tick job {bad}").click()
    expect(page.get_by_role("link", name="Compare 2 jobs")).to_have_attribute("href", f"#/compare?jobs={good}%2C{bad}")


def test_the_running_list_drops_a_job_that_ends(page, site):
    job_id = site.submit(*probe_job(seconds=600))
    page.goto(f"{site.url}/index.html#/running?search={job_id}")
    expect(listed(page)).to_have_text([job_id])
    site.call("POST", f"/jobs/{job_id}/stop")
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_a_note_is_kept_and_stays_text(page, site, jobs):
    page.clock.install()
    page.goto(f"{site.url}/#/history?search={jobs[0]}")
    page.get_by_role("button", name="Add note").click()
    page.get_by_role("dialog").get_by_role("textbox").fill(HOSTILE)
    with page.expect_response("**/api/v1/jobs?*"):  # which must not wipe what was typed
        page.clock.fast_forward(5000)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("table", name="Jobs").get_by_text(HOSTILE)).to_be_visible()
    assert site.job(jobs[0])["note"] == HOSTILE

    listed(page).click()
    expect(page.get_by_role("definition").filter(has_text=HOSTILE)).to_be_visible()
    expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_role("button", name="Edit note").click()
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_have_value(HOSTILE)
