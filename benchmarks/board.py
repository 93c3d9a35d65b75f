"""Time the dashboard in Chromium with a long history, and a job and the API while many pages are open."""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.history import copy_jobs
from benchmarks.jobs import timed
from tests.sites import probe_job, standalone

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Milliseconds from the start of the navigation until the page holds the text.
SHOWN = """text => new Promise(done => {
    const look = () => document.querySelector("main")?.textContent.includes(text) && done(performance.now());
    new MutationObserver(look).observe(document, {childList: true, subtree: true});
    look();
})"""


def load_times(page, url, text, runs):
    times = []
    for _ in range(runs + 1):
        page.goto("about:blank")
        page.goto(url, wait_until="commit")
        times.append(page.evaluate(SHOWN, text))
    return times[1:]  # the first fills the browser's cache


def responsiveness(site, runs):
    chain = statistics.median(timed(site, *probe_job(length=10)) for _ in range(runs))
    calls = []
    for _ in range(200):
        started = time.perf_counter()
        site.get("/site")
        calls.append((time.perf_counter() - started) * 1000)
        time.sleep(0.02)
    median, slow = statistics.median(calls), statistics.quantiles(calls, n=20)[-1]
    return f"a chain of 10 tasks {chain:.2f} s; an API call {median:.1f} ms (95th percentile {slow:.1f} ms)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--pages", type=int, default=50)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, standalone(Path(folder)) as site, sync_playwright() as playwright:
        originals = [site.submit(*probe_job(length=5)), site.submit(*probe_job(length=5, fail_attempts=1))]
        for job_id in originals:
            site.wait(job_id)
        site.stop()
        copy_jobs(site.home, originals, options.jobs)
        site.start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        context = browser.new_context()
        page, middle = context.new_page(), f"2025{options.jobs // 2:021d}"
        for name, route, text in [
            ("the list", "history", originals[0][-5:]),
            ("a job", f"dashboard?job_id={originals[0]}", "probe_4"),
            ("a search of every job", f"history?search={middle}", "Probe"),
        ]:
            times = load_times(page, f"{site.url}/index.html#/{route}", text, options.runs)
            median = statistics.median(times)
            print(f"{name}: median {median:.0f} ms ({min(times):.0f} to {max(times):.0f})")
        page.close()

        long_job = site.submit(*probe_job(seconds=3600))
        print(f"no page open: {responsiveness(site, options.runs)}")
        for index in range(options.pages):
            route = f"dashboard?job_id={long_job}" if index % 2 else "running"
            context.new_page().goto(f"{site.url}/index.html#/{route}")
        print(f"{options.pages} pages open: {responsiveness(site, options.runs)}")
        site.call("POST", f"/jobs/{long_job}/stop")
        browser.close()


if __name__ == "__main__":
    main()
