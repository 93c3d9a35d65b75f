"""The event stream and the webhooks of a paired site."""

import base64
import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import islice

import requests

from fedflow.server.web import THREADS
from fedflow.services.automation import webhook_requests, webhooks
from fedflow.services.automation.events import MAX_WAITERS
from fedflow.store import events, lease
from fedflow.store.settings import Settings
from tests.schedules.driving import command, opened, refusal, run
from tests.schedules.receiver import receiving
from tests.sites import probe_job, wait_for


def finished_job(server):
    job_id = server.submit(*probe_job())
    assert server.wait(job_id)["state"] == "success"
    return job_id


def test_pages_from_a_cursor_give_each_event_once_at_each_site(sites):
    cursors = [site.get("/events", after="latest")["next"] for site in sites]
    job_id, _ = finished_job(sites[0]), finished_job(sites[0])
    for site, cursor in zip(sites, cursors, strict=True):
        site.wait(job_id)
        page, seen = {"next": cursor, "more": True}, []
        while page["more"]:
            page = site.get("/events", after=page["next"], job_id=job_id[-9:], limit=2)
            seen += page["items"]
        assert seen == site.get("/events", job_id=job_id)["items"]
        own = [event["type"] for event in seen if event["party_id"] in (None, site.party)]
        assert own == ["job.waiting", "job.running", "attempt.running", "attempt.success", "job.success"]
    assert refusal(sites[0], "GET", "/events?after=-1")[0] == 400
    assert refusal(sites[0], "GET", "/events?job_id=nobody")[0] == 404


def test_a_few_requests_wait_for_an_event_and_the_rest_are_answered_at_once(sites):
    guest = sites[0]
    job_id = guest.call("POST", "/jobs", json=dict(zip(("conf", "dsl"), probe_job(), strict=True), held=True))["job_id"]
    query = {"after": guest.get("/events", after="latest")["next"], "job_id": job_id, "wait": 20}

    def ask():
        with requests.Session() as http:
            http.trust_env = False
            return http.get(f"{guest.url}/api/v1/events", params=query, headers=guest.http.headers).json()["items"]

    with ThreadPoolExecutor(THREADS + 4) as pool:
        answers = as_completed([pool.submit(ask) for _ in range(THREADS + 4)])
        assert not any(answer.result() for answer in islice(answers, THREADS + 4 - MAX_WAITERS))
        guest.call("POST", f"/jobs/{job_id}/stop")
        assert [answer.result()[0]["state"] for answer in answers] == ["canceled"] * MAX_WAITERS


def test_the_signature_matches_the_example_of_the_standard():
    key = webhook_requests.read_secret("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signed = webhook_requests.signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_pauses_double_with_jitter_up_to_a_limit():
    assert len({webhooks.pause_after(1) for _ in range(5)}) > 1
    assert 4 <= webhooks.pause_after(4) <= 8
    assert 300 <= webhooks.pause_after(10_000) <= 600


def test_an_address_that_may_be_misread_is_not_shown_and_a_new_password_keeps_an_address_the_same():
    for url in ("https://user:12/34@host/", "https://user:hush/@host/", "https://[hush/"):
        assert webhook_requests.Address(url).origin == "(not valid)"
    one, same, other = (webhook_requests.Address(f"https://u:{rest}").id for rest in ("a@h/1", "b@h/1", "a@h/2"))
    assert one == same != other


def test_each_address_gets_signed_events_in_order_whatever_another_does_and_across_a_restart(sites, receivers):
    guest, (sound, fickle) = sites[0], receivers
    after = guest.get("/events", after="latest")["next"]
    wait_for(lambda: all(hook["cursor"] >= after for hook in guest.get("/webhooks")["items"]))
    following = command(guest, "events", "--follow", "--json", "--after", after)
    with subprocess.Popen(following, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as follower:
        try:
            fickle.answering.clear()
            job_id = guest.submit(*probe_job())
            wait_for(lambda: sound.taken(job_id), "the sound address")
            assert guest.get("/webhooks")["items"][0]["failures"] == 0  # its first request still hangs
            guest.wait(job_id)
            told = guest.get("/events", job_id=job_id)["items"]
            wait_for(lambda: sound.taken(job_id) == told, "the sound address")
            followed = (json.loads(line) for line in follower.stdout)
            assert told[-1] in followed

            fickle.status = 307
            fickle.answering.set()
            wait_for(lambda: guest.get("/webhooks")["items"][0]["failures"])
            shown = run(guest, "webhooks")
            assert "redirects are not followed" in shown
            guest.stop()
            fickle.status = 200
            guest.start()
            second = finished_job(guest)
            assert next(event for event in followed if event["job_id"] == second)["type"] == "job.waiting"
        finally:
            follower.send_signal(signal.SIGINT)
        assert "--after" in follower.communicate()[1]
    wait_for(lambda: fickle.taken(job_id) == told, "the address that failed")
    assert "hush" not in shown + guest.log.read_text() + json.dumps(guest.get("/webhooks"))

    keys = [(guest.home.root / hook["secret_file"]).read_text() for hook in guest.get("/webhooks")["items"]]
    assert len(set(keys)) == 2
    for receiver, key in zip((fickle, sound), map(webhook_requests.read_secret, keys), strict=True):
        for request in receiver.requests:
            sent = request.headers
            signed = webhook_requests.signature(key, sent["webhook-id"], int(sent["webhook-timestamp"]), request.body)
            assert (sent["webhook-signature"], request.path) == (signed, "/hush2?token=hush3")
            assert sent["Authorization"] == f"Basic {base64.b64encode(b'user:hush/1').decode()}"
    tries = [request for request in fickle.requests if json.loads(request.body)["data"] == told[0]]
    assert len(tries) > 1
    assert len({request.headers["webhook-id"] for request in tries}) == 1


def test_a_new_address_starts_from_now(sites):
    host = sites[1]
    old = host.wait(finished_job(sites[0]))["job_id"]
    with receiving() as receiver, opened(host) as site:
        hooked = replace(site, settings=Settings(webhook_urls=[f"http://127.0.0.1:{receiver.port}"]))
        epoch = lease.read(site.db).epoch
        webhooks.deliver(hooked, epoch, time.time())
        new = host.wait(finished_job(sites[0]))["job_id"]
        told = host.get("/events", job_id=new)["items"]
        wait_for(lambda: webhooks.deliver(hooked, epoch, time.time()) or receiver.taken(new) == told)
        assert receiver.taken(old) == []


def test_a_reader_and_a_webhook_that_fell_behind_the_pruning_are_told(sites, receivers):
    guest, fickle = sites[0], receivers[1]
    cursor = guest.get("/events", after="latest")["next"]
    fickle.status = 500
    job_id = finished_job(guest)
    wait_for(lambda: guest.get("/webhooks")["items"][0]["failures"])
    with opened(guest) as site:
        assert events.prune(site.db, 0) == 0
        assert events.prune(site.db, time.time()) > 0
    fickle.status = 200

    assert "pruned" in run(guest, "events", "--after", cursor, code=2)
    assert run(guest, "events", job_id).split()[-2:] == [job_id, "success"]
    for gone in (cursor, 10**9):
        status, error = refusal(guest, "GET", f"/events?after={gone}")
        assert (status, error["code"]) == (410, "cursor_gone")
    wait_for(lambda: fickle.taken(job_id))
    assert guest.get("/webhooks")["items"][0]["lost_until"] == fickle.taken(job_id)[0]["id"] - 1

    wait_for(lambda: guest.call("POST", "/jobs/remove", json={"jobs": [job_id]}) and not guest.job(job_id))
    assert guest.get("/events", job_id=job_id)["items"][-1]["type"] == "job.removed"
