"""Steps that the tests of several pages take."""

from playwright.sync_api import expect


def submit(site, job, **options):
    conf, dsl = job
    return site.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, **options})["job_id"]


def ask(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def confirm(page):
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button").last.click()
    expect(dialog).to_have_count(0)


def act(page, label):
    ask(page, label)
    confirm(page)


def state(page, subject="job"):
    return page.get_by_role("status", name=f"State of the {subject}")


def fact(page, label):
    return page.locator(f".facts dt:text-is('{label}') + dd")


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def fits_a_phone(page):
    wide = page.viewport_size
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth === 380")
    page.set_viewport_size(wide)
