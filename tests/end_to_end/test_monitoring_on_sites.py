"""Metrics and logs of two paired sites, of which the guest has two API workers and logs JSON."""

import json
import re
import signal
from pathlib import Path

import pytest
import requests

from tests.scraping import samples
from tests.sites import Server, is_gone, probe_job, running, wait_for

PAGE = Path(__file__).parents[2] / "docs" / "monitoring.md"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    guest = Server(folder / "guest", 9999, api_workers=2, log_format="json", slots=3)
    host = Server(folder / "host", 10000)
    guest.trust(host.card)
    host.trust(guest.card)
    with running(guest, host):
        guest.wait_for_links()
        job_id = guest.submit(*probe_job(rounds=1, bytes=50_000))
        assert [site.wait(job_id)["state"] for site in (guest, host)] == ["success"] * 2
        yield guest, host, job_id


def scrape(site):
    """On a new connection, which any worker may take."""
    with requests.Session() as http:
        http.trust_env = False
        reply = http.get(f"{site.url}/metrics", headers=site.http.headers, timeout=60)
    assert reply.ok, reply.text
    return reply.text


def test_metrics_follow_a_job_and_name_none(sites):
    guest, host, job_id = sites
    wait_for(lambda: "peer_round_trip_seconds 10000" in samples(scrape(guest)), "a ping")
    text = scrape(guest)
    here, there = samples(text), samples(scrape(host))
    ones = ["jobs_ended_total success", "attempts_ended_total success", "queue_wait_seconds_count", "scheduler_up"]
    assert [found[name] for name in ones for found in (here, there)] == [1] * 8
    assert (here["jobs running"], here["queue_depth"], here["slots"], here["peer_up 10000"]) == (0, 0, 3, 1)
    assert here["tick_seconds_count"] == here["tick_seconds_bucket +Inf"] > 0
    assert 50_000 <= here["peer_sent_bytes_total 10000"] == there["peer_received_bytes_total 9999"] < 60_000
    assert job_id not in text
    assert "probe" not in text.lower()
    assert set(re.findall(r"# TYPE (\w+)", text)) == set(re.findall(r"^\| `(fedflow_\w+)", PAGE.read_text(), re.M))


def test_each_transition_is_a_json_line_with_its_job_task_and_party(sites):
    guest, _, job_id = sites
    wait_for(lambda: "Job success" in guest.home.server_log.read_text(), "the last line")
    lines = [json.loads(line) for line in guest.home.server_log.read_text().splitlines()]
    told = [(line.get("task"), line["party"], line["state"]) for line in lines if line.get("job") == job_id]
    assert (told[0], told[-1]) == ((None, 9999, "running"), (None, 9999, "success"))
    task = f"{job_id}_probe_0"
    assert {(task, 9999, "running"), (task, 9999, "success"), (task, 10000, "success")} <= set(told)
    assert guest.home.token.read_text().strip() not in guest.log.read_text()


def test_a_failure_is_logged_without_its_detail_which_may_quote_a_cell(sites):
    _, host, _ = sites
    conf, dsl = probe_job(host.party, [], fail_attempts=1)
    job = host.wait(host.submit(conf, dsl))
    wait_for(lambda: "Job failed" in host.home.server_log.read_text(), "the last line")
    text = host.home.server_log.read_text()
    assert f"task={job['job_id']}_probe_0 role=guest party=10000 attempt=0 state=failed cause=" in text
    assert job["cause"]["message"].rpartition(": ")[2] not in text


def test_every_worker_gives_the_same_totals_and_they_outlive_a_worker(sites):
    guest = sites[0]
    wait_for(lambda: len(guest.api_processes()) == 3, "both workers")
    guest.http.close()

    def only_at(worker):
        (other,) = set(guest.api_processes()[1:]) - {worker}
        other.send_signal(signal.SIGSTOP)
        try:
            return samples(scrape(guest))
        finally:
            other.send_signal(signal.SIGCONT)

    first, second = guest.api_processes()[1:]
    seen = [only_at(worker) for worker in (first, second, first)]
    first.kill()
    wait_for(lambda: is_gone(first.pid) and len(set(guest.api_processes()) - {first}) == 3, "another worker")
    (third,) = set(guest.api_processes()[1:]) - {first, second}
    seen += [only_at(worker) for worker in (third, second)]
    answered = [found["http_requests_total 200"] for found in seen]
    assert answered == [answered[0] + number for number in range(5)]
    assert {found["jobs_ended_total success"] for found in seen} == {1}
    loggers = {json.loads(line)["logger"] for line in guest.log.read_text().splitlines()}
    assert "gunicorn.error" in loggers


def test_a_standby_is_ready_and_reports_the_scheduler_that_leads(sites):
    host = sites[1]
    standby = Server(host.home.root)
    standby.http.headers.update(host.http.headers)
    standby.log = host.log.with_name("standby.log")
    try:
        standby.launch()
        wait_for(lambda: standby.log.exists() and "stands by" in standby.log.read_text(), "the standby")
        standby.url = re.search(r"Listening at (\S+)", standby.log.read_text())[1]
        assert standby.http.get(f"{standby.url}/readyz", timeout=60).ok
        found = samples(scrape(standby))
        assert (found["jobs_ended_total success"], found["peer_up 9999"]) == (1, 1)
        assert found["http_requests_total 200"] == 1
        assert "stands by" in host.home.server_log.read_text()
    finally:
        standby.stop()
