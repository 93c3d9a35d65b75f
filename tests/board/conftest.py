import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sites import need, standalone

AXE = Path(__file__).resolve().parents[2] / "fedflow/board/node_modules/axe-core/axe.min.js"
# Without these, Chromium calls its maker's servers.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium")
    need(chromium, "chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def site(browser, tmp_path_factory):
    """A standalone site that the tests share, so each must look only at what it made."""
    with standalone(tmp_path_factory.mktemp("board"), extra_modules=True, slots=4) as server:
        yield server


@pytest.fixture
def tolerated():
    """Append a part of each console error that the test provokes, such as "status of 400"."""
    return []


@pytest.fixture
def page(browser, tolerated):
    """Fails the test on a console error, an uncaught exception or a request to a second origin."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    page = context.new_page()
    errors, origins = [], set()
    page.origins = origins  # for a test that moves on to another site to clear
    page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: errors.append(f"{error}\n{error.stack}"))
    page.on("request", lambda request: origins.add(urlsplit(request.url).netloc))
    yield page
    context.close()
    assert [error for error in errors if not any(part in error for part in tolerated)] == []
    assert len(origins - {""}) <= 1, origins


@pytest.fixture
def axe(page):
    """Call it to check that the page, as it stands, has no serious finding in either theme."""
    need(AXE.exists(), "axe-core: run bin/vendor")

    def check():
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        # Only colours differ between the themes.
        for scheme, options in (("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}), ("light", {})):
            page.emulate_media(color_scheme=scheme)
            options |= {"resultTypes": ["violations"], "preload": False}
            found = page.evaluate("async (options) => (await axe.run(options)).violations", options)
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(each["id"], node["html"]) for each in serious for node in each["nodes"]] == [], scheme

    return check
