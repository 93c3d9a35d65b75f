from pathlib import Path
from urllib.parse import quote, urlencode

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)> #?%&"


def upload(page, text, **fields):
    page.get_by_label("CSV, Excel or Parquet file").set_input_files(
        {"name": "people.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )
    for label, value in fields.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Upload", exact=True).click()


def test_an_upload_says_what_was_detected_and_hostile_names_stay_text(page, site, axe):
    page.goto(f"{site.url}/#/tables?view=upload")
    upload(page, f"id;{HOSTILE};x\nc1;<b>bold</b>;1,5\nc2;plain;\n", Namespace=f"!{HOSTILE}", Name=HOSTILE)

    expect(page.get_by_role("status").filter(has_text="Uploaded 2 rows")).to_contain_text(";")
    expect(page.get_by_role("table", name="Rows").get_by_role("cell")).to_have_text(
        ["c1", "<b>bold</b>", "1.5", "c2", "plain", "missing"]
    )
    expect(page.get_by_role("table", name="Schema")).to_contain_text(HOSTILE)
    axe()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert "c1,<b>bold</b>,1.5" in Path(download.value.path()).read_text()

    page.get_by_role("heading").get_by_role("link", name="Tables").click()
    page.get_by_role("link", name=HOSTILE, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Tables / {HOSTILE}")
    assert page.locator("main img, main b").count() == 0


def test_a_table_is_replaced_only_after_confirmation_and_never_by_a_refused_file(page, site, axe, tolerated):
    tolerated.append("status of 400")
    site.upload("replaced.people", "id,x\nold,1\n")
    page.goto(f"{site.url}/#/tables?view=upload")
    upload(page, "id,x\na,1\na,2\n", Namespace="replaced")
    dialog = page.get_by_role("dialog")

    page.get_by_role("button", name="Replace…").click()
    dialog.get_by_role("button", name="Cancel").click()
    axe()
    page.get_by_role("button", name="Replace…").click()
    dialog.get_by_role("button", name="Replace").click()
    expect(page.get_by_role("alert")).to_contain_text("lines 2 and 3")
    assert site.get("/tables/replaced/people/rows")["rows"] == [["old", 1]]

    page.get_by_label("extend_sid").select_option("1")
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("replaced.people exists")
    assert site.get("/tables/replaced/people")["rows"] == 1
    page.get_by_role("button", name="Replace…").click()
    dialog.get_by_role("button", name="Replace").click()
    expect(page.get_by_text("Uploaded 2 rows")).to_be_visible()


def test_a_name_that_no_url_can_hold_is_refused_and_progress_shows_until_the_reply(page, site):
    page.goto(f"{site.url}/#/tables?view=upload")
    upload(page, "id\tx\na\t1\n", Namespace="..")
    expect(page.get_by_role("alert")).to_contain_text("cannot hold a slash, or be . or ..")

    held = []
    page.route("**/tables/progress/**", lambda route: held.append(route))
    page.get_by_label("Separator").fill("tab")
    with page.expect_request(lambda request: request.method == "PUT") as sent:
        upload(page, "id\tx\na\t1\n", Namespace="progress")
    expect(page.get_by_role("progressbar", name="Upload")).to_be_visible()
    assert f"delimiter={quote(chr(9))}" in sent.value.url
    page.unroute("**/tables/progress/**")
    expect(page.get_by_text("Uploaded 1 row.")).to_be_visible()


def test_a_page_of_rows_survives_a_reload_and_keeps_long_integers(page, site):
    site.upload("paged.rows", "id,x\n" + "".join(f"r{number},{2**53 + number}\n" for number in range(25)))
    page.goto(f"{site.url}/#/tables?{urlencode({'namespace': 'paged', 'name': 'rows'})}")
    page.get_by_role("button", name="Next").click()
    page.reload()
    expect(page.get_by_text("21–25 of 25")).to_be_visible()  # noqa: RUF001
    expect(page.get_by_role("table", name="Rows").get_by_role("cell").first).to_have_text("r20")
    expect(page.get_by_role("row", name="r21")).to_contain_text(str(2**53 + 21))
