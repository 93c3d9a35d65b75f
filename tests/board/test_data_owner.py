"""The pages with which a site's owner controls its tables, on two paired sites."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.board.examples import EXAMPLES
from tests.sites import paired, wait_for

HOSTILE = "<img src=x onerror=alert(1)>"
ROWS = "id,age,income\na,31,10\nb,42,20\nc,53,30\n"


@pytest.fixture(scope="module")
def sites(browser, tmp_path_factory):
    with paired(tmp_path_factory.mktemp("owner")) as (guest, host):
        guest.upload("own.people", ROWS, grant=False)
        yield guest, host


@pytest.fixture(scope="module")
def finished(sites):
    """A job that has used the host's table used.people."""
    guest, host = sites
    host.upload("used.people", ROWS)
    return host.wait(guest.submit(*intersection("used", "people")))["job_id"]


def intersection(namespace, name):
    conf, dsl = (json.loads((EXAMPLES / f"intersection_{part}.json").read_text()) for part in ("conf", "dsl"))
    members = conf["component_parameters"]["role"]
    members["guest"]["0"]["reader"]["table"] = {"namespace": "own", "name": "people"}
    members["host"]["0"]["reader"]["table"] = {"namespace": namespace, "name": name}
    return conf, dsl


def ask(sites, namespace, name="people"):
    """Submit a job that no grant covers, and wait until it is in the host's inbox."""
    guest, host = sites
    host.upload(f"{namespace}.{name}", ROWS, grant=False)
    job_id = guest.submit(*intersection(namespace, name))
    wait_for(lambda: job_id in [each["job_id"] for each in host.get("/approvals")["items"]], "the request")
    return job_id


def visit(page, site, path, token=None, **query):
    token = token or site.home.token.read_text().strip()
    reply = page.request.post(f"{site.url}/api/v1/session", data={"token": token}, headers={"X-Requested-With": "x"})
    assert reply.ok, reply.text()
    page.goto(f"{site.url}/#{path}?{urlencode(query)}")


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).last.click()


def navigation(page):
    return page.get_by_role("navigation", name="Main")


def test_a_request_is_read_and_rejected_and_the_peers_words_stay_text(page, sites, axe):
    guest, host = sites
    job_id = ask(sites, "rejected", HOSTILE)
    visit(page, host, "/history")
    navigation(page).get_by_role("link", name="Approvals 1 waiting").click()
    expect(page.get_by_role("table", name="Waiting jobs")).to_contain_text(f"rejected.{HOSTILE}")
    page.get_by_role("link", name=job_id).click()
    (table,) = host.get(f"/approvals/{job_id}")["tables"]
    expect(page.get_by_role("row").filter(has_text=HOSTILE).first).to_contain_text(table["problem"])
    sent = next(m for m in host.get(f"/jobs/{job_id}/preview")["messages"] if m["sender"]["role"] == "host")
    leaving = page.get_by_role("table", name="What this site (host) sends to party 9999 (guest)")
    expect(leaving).to_contain_text(sent["reveals"])
    assert page.locator("main img").count() == 0
    axe()

    press(page, "Reject…")
    page.get_by_label("Reason").fill(f"Not this: {HOSTILE}")
    press(page, "Reject the job")
    expect(navigation(page).get_by_role("link", name="Approvals", exact=True)).to_be_visible()
    page.goto("about:blank")
    guest.wait(job_id)
    page.origins.clear()
    visit(page, guest, "/dashboard", job_id=job_id)
    expect(page.get_by_role("alert")).to_contain_text(f"Not this: {HOSTILE}")
    assert page.locator("main img").count() == 0


def test_an_approved_job_runs_and_its_ledger_is_found_by_job_table_and_party(page, sites, finished, axe):
    _, host = sites
    job_id = ask(sites, "approved")
    visit(page, host, "/dashboard", job_id=job_id)
    page.get_by_role("link", name="See what it asks for").click()
    press(page, "Approve…", "Approve the job")
    expect(page.get_by_role("status", name="State of the job")).to_have_text("success")
    page.get_by_role("link", name="What it sends").click()
    expect(page.get_by_role("heading", name="What this site (host) sends")).to_be_visible()
    page.get_by_role("main").get_by_role("link", name="Ledger").click()
    (ledger,) = host.get("/ledger", job_id=job_id)["items"]
    entry = next(each for each in ledger["entries"] if each["component"] and each["direction"] == "out")
    cells = page.get_by_role("row").filter(has_text=entry["digest"]).get_by_role("cell")
    expect(cells).to_contain_text(["Sent", entry["kind"], entry["reveals"], f"{entry['bytes']} B"])
    axe()

    navigation(page).get_by_role("link", name="Ledger").click()
    page.get_by_label("Party", exact=True).select_option("9999")
    expect(page.locator("summary").filter(has_text=finished)).to_be_visible()
    page.get_by_label("Table", exact=True).select_option("approved.people")
    expect(page.locator("summary")).to_contain_text([job_id])
    expect(page.locator("summary")).to_have_count(1)


def test_a_grant_made_from_a_request_keeps_its_limits_warns_of_expiry_and_is_revoked(page, sites, axe):
    _, host = sites
    job_id = ask(sites, "granted")
    visit(page, host, "/approvals", job_id=job_id)
    press(page, "Grant…")
    page.get_by_label("income").uncheck()
    page.get_by_label("Days until it expires").fill("2")
    page.get_by_label("Number of jobs").fill("3")
    axe()
    press(page, "Grant")
    expect(page.get_by_role("status").get_by_text("granted.people to party 9999 expires on")).to_be_visible()
    (grant,) = host.get("/grants", namespace="granted")["items"]
    assert (grant["columns"], grant["job_type"], grant["max_jobs"]) == (["age"], "train", 3)
    assert "Intersection" in grant["modules"]
    assert "HeteroLR" not in grant["modules"]
    assert host.wait(job_id)["state"] == "success"

    visit(page, host, "/tables", namespace="granted", name="people")
    row = page.get_by_role("table", name="Who may use it").get_by_role("row").last
    expect(row).to_contain_text("1 of 3 jobs")
    press(page, "Revoke", "Revoke the grant")
    expect(row).to_contain_text("Revoked")
    expect(page.get_by_text("expires on")).to_have_count(0)


def test_a_dry_run_names_a_missing_grant_and_a_received_grant_is_listed_as_text(page, sites):
    guest, host = sites
    host.upload(f"dry.{HOSTILE}", ROWS, grant=False)
    visit(page, guest, "/submit")
    for editor, document in zip(("Conf", "DSL"), intersection("dry", HOSTILE), strict=True):
        page.get_by_role("textbox", name=editor).fill(json.dumps(document))
    press(page, "Dry run")
    expect(page.get_by_role("status").filter(has_text="The dry run found")).to_contain_text("Party 10000")
    expect(page.get_by_role("heading", name="What this site (guest) sends to party 10000 (host)")).to_be_visible()

    host.grant(f"dry.{HOSTILE}", 9999, expires_at=(datetime.now(UTC) + timedelta(days=30)).isoformat())
    press(page, "Dry run")
    expect(page.get_by_role("heading", name="The dry run found no problem")).to_be_visible()
    page.get_by_role("textbox", name="DSL").fill("")
    expect(page.get_by_text("The dry run found")).to_have_count(0)

    navigation(page).get_by_role("link", name="Grants").click()
    page.get_by_role("link", name="Received").click()
    expect(page.get_by_role("table", name="Granted by party 10000")).to_contain_text(f"dry.{HOSTILE}")
    assert page.locator("main img").count() == 0


def test_a_token_is_shown_once_and_revoked_and_the_audit_log_has_both(page, sites, axe):
    _, host = sites
    visit(page, host, "/tokens")
    press(page, "New token…")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Role").select_option("submitter")
    press(page, "Make the token")
    secret = page.get_by_label("The new token").input_value()
    assert host.call("GET", "/session", headers={"Authorization": f"Bearer {secret}"})["role"] == "submitter"
    press(page, "Done")
    expect(page.get_by_label("The new token")).to_have_count(0)
    row = page.get_by_role("row", name="ada")
    row.get_by_role("button", name="Revoke").click()
    press(page, "Revoke the token")
    expect(row).to_contain_text("revoked")

    navigation(page).get_by_role("link", name="Audit").click()
    page.get_by_role("link", name="token.revoke").click()
    expect(page.get_by_role("table", name="Entries").locator("summary")).to_contain_text(["ada"])
    press(page, "Verify")
    expect(page.get_by_text("entries hold")).to_be_visible()
    axe()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    exported = Path(download.value.path()).read_text()
    assert "token.add" in exported
    assert secret not in exported


def test_a_viewer_on_a_phone_is_offered_no_change_and_told_why_there_are_no_rows(page, sites, finished):
    _, host = sites
    token = host.call("POST", "/tokens", json={"name": "vera", "role": "viewer"})["token"]
    page.set_viewport_size({"width": 380, "height": 800})
    visit(page, host, "/tables", token, namespace="used", name="people")
    expect(page.get_by_role("banner")).to_contain_text("vera viewer")
    links = ["Running", "History", "Queue", "Sweeps", "Schedules", "Tables", "Models", "Grants", "Approvals", "Ledger"]
    expect(navigation(page).get_by_role("link")).to_have_text([*links, "Parties"])
    expect(page.get_by_role("table", name="Who may use it")).to_be_visible()
    explanation = page.get_by_text("you are signed in as a viewer")
    expect(explanation).to_contain_text("Rows are for submitters and admins")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    for address, words in {
        f"details?job_id={finished}&tab=log": "A log can hold rows",
        f"details?job_id={finished}&tab=output": "Rows are",
        "audit": "This page is for admins",
        "submit": "This page is for submitters",
    }.items():
        page.goto(f"{host.url}/#/{address}")
        expect(explanation).to_contain_text(words)
    page.goto(f"{host.url}/#/queue")
    expect(page.get_by_role("heading", name="Holding slots")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.goto(f"{host.url}/#/dashboard?job_id={finished}")
    expect(page.get_by_role("group", name="Actions").get_by_role("button")).to_have_text(["Download"])


def test_deleting_a_table_shows_what_goes_before_it_erases(page, sites):
    _, host = sites
    host.upload("doomed.people", ROWS)
    visit(page, host, "/tables", namespace="doomed", name="people")
    press(page, "Delete…")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text(["3 rows", "to party 9999"])
    assert host.get("/tables/doomed/people")["rows"] == 3
    press(page, "Erase for good")
    expect(page.get_by_text("Deleted doomed.people")).to_be_visible()
    assert "doomed" not in [table["namespace"] for table in host.get("/tables")["items"]]
