import pytest
from playwright.sync_api import expect

from tests.board.examples import train


def test_two_jobs_show_what_differs_and_their_scores_and_curves_together(page, site, axe):
    jobs = [train(site, max_iter=n, init_param={"random_seed": 2**60 + n}) for n in (2, 6)]
    assert [site.wait(job_id)["state"] for job_id in jobs] == ["success", "success"]
    page.goto(f"{site.url}/index.html#/compare?jobs={jobs[0]}")
    page.get_by_label("Find a job to add").fill(jobs[1])
    page.get_by_role("button", name=f"Add job {jobs[1]}").click()
    page.reload()

    differing = page.get_by_role("table", name="Parameters that differ").get_by_role("cell")
    where = "of lr on guest 9999, host 10000"
    seeds = [f"init_param.random_seed {where}", str(2**60 + 2), str(2**60 + 6)]
    expect(differing).to_have_text([f"max_iter {where}", "2", "6", *seeds])
    auc = [site.get(f"/jobs/{job_id}/tasks/evaluation")["summary"]["lr"]["train"]["auc"] for job_id in jobs]
    shown = page.get_by_role("row", name="AUC").locator("td.compare-value").all_inner_texts()
    assert [float(text) for text in shown] == pytest.approx(auc, abs=1e-4)

    loss = page.get_by_role("slider", name="Loss")
    assert len({line.get_attribute("stroke-dasharray") for line in loss.locator(".chart-line").all()}) == 2
    loss.press("ArrowDown")
    loss.press("End")
    expect(loss).to_have_attribute("aria-valuenow", "6")
    assert "Job A none, Job B 0." in loss.get_attribute("aria-valuetext")
    axe()

    page.get_by_role("button", name="Remove job A").click()
    expect(page.get_by_text("Add two or more jobs")).to_be_visible()


def test_an_unknown_job_is_named_in_its_line(page, site, tolerated):
    tolerated.append("status of 404")
    page.goto(f"{site.url}/index.html#/compare?jobs=4711")
    expect(page.get_by_role("alert")).to_contain_text("4711")
