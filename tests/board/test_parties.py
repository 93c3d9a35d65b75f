import json
from pathlib import Path

from playwright.sync_api import expect

from tests.sites import Server, running


def test_a_standalone_site_says_how_to_pair(page, site):
    page.goto(f"{site.url}/#/parties")
    expect(page.get_by_role("heading", name="This site is standalone")).to_be_visible()
    expect(page.get_by_text("fedflow init --party-id")).to_be_visible()


def test_a_link_is_followed_from_pairing_until_it_goes_down_is_diagnosed_and_is_removed(page, axe, tmp_path):
    with running(Server(tmp_path / "own", 9999), Server(tmp_path / "peer", 10000, slots=3)) as (own, peer):
        page.goto(f"{own.url}/#/parties")
        page.get_by_label("Token").fill(own.home.token.read_text())
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("No party is paired")).to_be_visible()
        expect(page.get_by_text(own.get("/site/card")["fingerprint"])).to_be_visible()

        with page.expect_download() as download:
            page.get_by_role("link", name="Download card").click()
        peer.call("POST", "/parties", json={"card": json.loads(Path(download.value.path()).read_text())})
        own.call("POST", "/parties", json={"card": peer.card})
        row = page.get_by_role("row").filter(has_text=peer.get("/site/card")["fingerprint"])
        expect(row.get_by_role("cell")).to_contain_text(["10000", "up", " ms", "3 of 3", peer.card["address"]])

        peer.stop()
        expect(row.get_by_text("down", exact=True)).to_be_visible()
        expect(row.locator(".party-problem")).not_to_be_empty()
        expect(row).not_to_contain_text("3 of 3")
        page.get_by_role("button", name="Run the checks").click()
        worst = page.get_by_role("table", name="Findings").get_by_role("row").nth(1)
        expect(worst).to_contain_text("party 10000")
        expect(worst).to_contain_text("What to do")
        axe()

        old = own.get("/site/card")["fingerprint"]
        page.get_by_role("button", name="Rotate the key…").click()
        page.get_by_role("dialog").get_by_role("button", name="Rotate the key").click()
        expect(page.get_by_text(old)).to_have_count(0)
        expect(page.get_by_text(own.get("/site/card")["fingerprint"])).to_be_visible()

        row.get_by_role("button", name="Remove").click()
        page.get_by_role("button", name="Remove the party").click()
        expect(page.get_by_text("No party is paired")).to_be_visible()
        page.goto("about:blank")
