import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.sites import Server, probe_job, running


@pytest.fixture(scope="module")
def guarded(browser, tmp_path_factory):
    """A site with a party of its own, which therefore asks for a sign-in."""
    with running(Server(tmp_path_factory.mktemp("guarded") / "9999", 9999)) as (server,):
        yield server


@pytest.fixture(scope="module")
def job(guarded):
    return guarded.wait(guarded.submit(*probe_job(hosts=())))


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_a_link_leads_through_sign_in_to_its_page(page, guarded, job, axe, tolerated):
    tolerated.append("status of 401")
    page.goto(job["board_url"])
    sign_in(page, "not the token")
    expect(page.get_by_role("alert")).to_contain_text("token")
    axe()
    sign_in(page, guarded.home.token.read_text().strip())
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {job['job_id']}")
    expect(page.get_by_role("banner")).to_contain_text("Party 9999")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_board_commands_address_signs_in_once(page, guarded, job, tolerated):
    command = [sys.executable, "-m", "fedflow", "board", job["job_id"], "--no-browser", "--home", guarded.home.root]
    address = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    page.goto(address)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {job['job_id']}")
    assert page.url == job["board_url"]

    tolerated.append("status of 401")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(address)
    expect(page.get_by_role("alert")).to_be_visible()
    assert "ticket" not in page.url


def test_a_page_carries_on_after_the_server_restarts(page, guarded, tolerated):
    tolerated.append("net::ERR_")
    page.goto(f"{guarded.url}/#/running")
    sign_in(page, guarded.home.token.read_text().strip())
    expect(page.get_by_text("Nothing is running")).to_be_visible()
    guarded.stop()
    banner = page.get_by_text("The server does not answer")
    expect(banner).to_be_visible()

    guarded.start(urlsplit(guarded.url).port)
    job_id = guarded.submit(*probe_job(hosts=(), seconds=600))
    expect(page.get_by_role("link", name=job_id)).to_be_visible()
    expect(banner).to_have_count(0)


def test_navigation_sets_the_title_and_the_focus(page, site):
    page.goto(f"{site.url}/#/nowhere")
    expect(page).to_have_title("Page not found · fedflow")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Running").click()
    expect(page).to_have_title("Running jobs · fedflow")
    expect(page.get_by_role("main")).to_be_focused()


def test_the_chosen_theme_survives_a_reload(page, site):
    page.goto(site.url)
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_problem_of_the_site_shows_as_a_banner(page, site):
    troubled = site.get("/site") | {"problem": "The scheduler is not running.", "free_slots": None}
    page.route("**/api/v1/site", lambda route: route.fulfill(json=troubled))
    page.goto(site.url)
    expect(page.get_by_role("status").get_by_text(troubled["problem"])).to_be_visible()
