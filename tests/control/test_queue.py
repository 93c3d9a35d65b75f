"""The queue on two paired sites with one slot each."""

import pytest

from fedflow.scheduler.tick import WINDOW
from tests import sites
from tests.sites import probe_job, wait_for

GUEST, HOST = 9999, 10000
GRACE = 600  # only a forced stop can end a task that ignores SIGTERM


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    with sites.paired(folder, slots=1, stop_grace_seconds=GRACE, extra_modules=True) as servers:
        yield servers


@pytest.fixture
def pair(servers):
    yield servers
    for server in servers:
        server.call("POST", "/jobs/stop", json={"states": ["waiting", "running", "suspended"], "force": True})
    for server in servers:
        _steer(server, mode="open", slots=None)
        wait_for(lambda server=server: not server.get("/jobs", state="waiting,running")["total"])


def _submit(server, *, alone=False, seconds=0, job=None, **options):
    others = () if alone else (GUEST + HOST - server.party,)
    conf, dsl = probe_job(server.party, others, job=job, seconds=seconds)
    return server.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, **options})["job_id"]


def _occupy(server, **options):
    job_id = _submit(server, seconds=600, **options)
    server.wait_until_working(job_id)
    return job_id


def _steer(server, **change):
    return server.call("PATCH", "/queue", json=change)


def _stop(server, **choice):
    return server.call("POST", "/jobs/stop", json=choice)


def _by_start(server, ids):
    jobs = [server.wait(job_id) for job_id in ids]
    assert {job["state"] for job in jobs} == {"success"}
    return [job["job_id"] for job in sorted(jobs, key=lambda job: job["started_at"])]


def _wait_for_reason(server, job_id, words):
    wait_for(lambda: words in (server.job(job_id).get("reason") or ""), f"the reason {words!r}", timeout=20)


def _upcoming(server):
    return [job["job_id"] for job in server.get("/queue")["next"]]


def _refusal(server, method, path, **body):
    reply = server.http.request(method, f"{server.url}/api/v1{path}", json=body or None)
    return reply.status_code, reply.text


def test_jobs_start_by_priority_and_then_by_age(pair):
    guest, host = pair
    holder = _occupy(guest)
    low, first, second, high = (_submit(guest, priority=priority) for priority in (-1, 0, 0, 1))
    (held,) = guest.get("/queue")["holders"]
    assert (held["job"]["job_id"], held["slots"], held["components"]) == (holder, 1, ["probe_0"])
    assert _upcoming(guest) == [high, first, second, low]
    _wait_for_reason(guest, low, "3 jobs ahead")
    _stop(guest, jobs=[holder])
    assert _by_start(host, [low, first, second, high]) == [high, first, second, low]


def test_an_urgent_job_overtakes_a_queue_longer_than_the_window(pair):
    guest, host = pair
    holder = _occupy(guest)
    backlog = [_submit(guest, seconds=600) for _ in range(3 * WINDOW)]
    wait_for(lambda: host.job(backlog[WINDOW - 1]))
    assert not host.job(backlog[WINDOW])
    urgent = _submit(guest, priority=1)
    wait_for(lambda: host.job(urgent))
    _stop(guest, jobs=[holder])
    assert guest.wait(urgent, timeout=20)["state"] == "success"


def test_a_peers_priority_orders_only_its_own_jobs(pair):
    guest, host = pair
    holder = _occupy(host, alone=True)
    own = [_submit(host, alone=True, priority=-100) for _ in range(2)]
    peers = [_submit(guest, priority=priority) for priority in (98, 99, 100)]
    wait_for(lambda: all(map(host.job, peers)))
    assert _upcoming(host) == [peers[2], own[0], peers[1], own[1], peers[0]]
    _stop(host, jobs=[holder])
    order = _by_start(host, [*own, *peers])
    assert [job_id for job_id in order if job_id in peers] == peers[::-1]
    assert order.index(own[0]) < order.index(peers[1]) and order.index(own[1]) < order.index(peers[0])


def test_a_freed_slot_goes_to_the_initiator_that_holds_the_fewest(pair):
    guest, host = pair
    _steer(host, slots=2)
    staying, leaving = _occupy(host, alone=True), _occupy(host, alone=True)
    older = _submit(host, alone=True, seconds=600, priority=100)
    newcomer = _submit(guest, seconds=600)
    _wait_for_reason(guest, newcomer, f"party {HOST} has 0 of 2 slots free")
    _stop(host, jobs=[leaving])
    wait_for(lambda: "running" in (host.job(older)["state"], host.job(newcomer).get("state")))
    assert [holder["job"]["job_id"] for holder in host.get("/queue")["holders"]] == [staying, newcomer]


def test_slots_change_while_jobs_run(pair):
    guest, host = pair
    first, second = _occupy(guest), _submit(guest, seconds=600)
    _steer(guest, slots=2)
    _wait_for_reason(guest, second, f"party {HOST} has 0 of 1 slots free")
    _steer(host, slots=2)
    host.wait_until_working(second)

    shrunk = _steer(host, slots=None)
    assert (shrunk["slots"], shrunk["free_slots"], len(shrunk["holders"])) == (1, 0, 2)
    third = _submit(guest)
    _stop(guest, jobs=[first])
    assert host.wait(first)["state"] == "canceled"
    _wait_for_reason(guest, third, f"party {HOST} has 0 of 1 slots free")
    _stop(guest, jobs=[second])
    assert host.wait(third)["started_at"] > host.job(second)["ended_at"]


@pytest.mark.parametrize("side", [0, 1], ids=["initiator", "peer"])
def test_a_paused_queue_starts_nothing_and_says_whose_it_is(pair, side):
    guest, paused = pair[0], pair[side]
    _steer(paused, mode="paused")
    job_id = _submit(guest)
    for server in {guest, paused}:
        _wait_for_reason(server, job_id, f"the queue of party {paused.party} is paused")
    assert pair[1 - side].wait(_submit(pair[1 - side], alone=True))["state"] == "success"
    assert guest.job(job_id)["state"] == "waiting"
    _steer(paused, mode="open")
    assert guest.wait(job_id)["state"] == "success"


@pytest.mark.parametrize("side", [0, 1], ids=["initiator", "peer"])
def test_a_draining_queue_runs_only_the_jobs_that_it_had(pair, side):
    guest, draining = pair[0], pair[side]
    holder, queued = _occupy(guest), _submit(guest)
    wait_for(lambda: draining.job(queued))
    assert not _steer(draining, mode="draining")["drained"]
    late = _submit(guest, priority=1)
    _wait_for_reason(guest, late, f"the queue of party {draining.party} is draining")
    _stop(guest, jobs=[holder])
    wait_for(lambda: draining.get("/queue")["drained"])
    assert [guest.wait(queued)["state"], guest.job(late)["state"]] == ["success", "waiting"]
    assert not _steer(draining, mode="open")["drained"]
    assert guest.wait(late)["state"] == "success"


def test_later_urgent_jobs_do_not_keep_a_queue_from_draining(pair):
    guest, _ = pair
    holder = _occupy(guest, alone=True)
    ahead = [_submit(guest, alone=True) for _ in range(WINDOW)]
    parked = _submit(guest, alone=True)
    follower = _submit(guest, alone=True, after=parked)
    _steer(guest, mode="draining")
    for _ in range(WINDOW):
        _submit(guest, alone=True, priority=1)
    _stop(guest, jobs=[holder, *ahead])
    wait_for(lambda: guest.get("/queue")["drained"], timeout=20)
    assert [guest.job(job_id)["state"] for job_id in (parked, follower)] == ["success", "success"]


def test_the_mode_the_slots_and_a_hold_outlast_a_restart(pair):
    guest, _ = pair
    _steer(guest, mode="paused", slots=3)
    queued, held = _submit(guest, name="survivor"), _submit(guest, held=True)
    guest.kill()
    guest.start().wait_for_links()
    assert [guest.get("/queue")[key] for key in ("mode", "slots", "waiting")] == ["paused", 3, 2]
    _wait_for_reason(guest, "survivor", "is paused")
    _steer(guest, mode="open")
    assert guest.wait(queued)["state"] == "success"
    assert "held" in guest.job(held)["reason"]


def test_a_held_jobs_timeout_counts_only_from_its_release(pair):
    guest, host = pair
    _steer(guest, mode="paused")
    held, witness = (_submit(guest, job={"timeout": 1}, held=held) for held in (True, False))
    assert guest.wait(witness)["state"] == "timeout"
    assert guest.job(held)["reason"] == "it is held until it is released"
    assert not host.job(held) and held not in _upcoming(guest)
    guest.call("POST", f"/jobs/{held}/resume")
    ended = guest.wait(held)
    assert ended["state"] == "timeout" and ended["elapsed_seconds"] >= 1.9


def test_only_the_initiator_holds_and_releases_a_job_that_the_peer_knows(pair):
    guest, host = pair
    holder, held, behind = _occupy(guest), _submit(guest), _submit(guest)
    wait_for(lambda: host.job(held))
    guest.call("POST", f"/jobs/{held}/suspend")
    _wait_for_reason(host, held, f"held by party {GUEST}")
    assert _refusal(host, "POST", f"/jobs/{held}/resume")[0] == 409
    _stop(guest, jobs=[holder])
    guest.wait(behind)
    guest.call("POST", f"/jobs/{held}/resume")
    assert _by_start(host, [held, behind]) == [behind, held]


def test_a_job_is_known_by_its_name_or_a_unique_part_of_its_id(pair):
    guest, host = pair
    job_id, other = _submit(guest, name="stop", tags=["secret"]), _submit(guest, held=True)
    assert {guest.job(part)["job_id"] for part in ("stop", job_id[:20], job_id[-9:])} == {job_id}
    status, text = _refusal(guest, "GET", f"/jobs/{job_id[:2]}")
    assert status == 400 and job_id in text and other in text
    assert not guest.job(job_id[3:-3])
    status, text = _refusal(guest, "PATCH", f"/jobs/{other}", name="stop")
    assert status == 409 and job_id in text
    assert [host.wait(job_id)[key] for key in ("name", "tags")] == [None, []]


def test_a_bulk_stop_reports_unknown_names_and_stops_the_rest(pair):
    guest, host = pair
    running = _occupy(guest, name="bulk-a", tags=["bulk"])
    queued, spared = _submit(guest, tags=["bulk"]), _submit(guest, held=True)
    reply = _stop(guest, jobs=["bulk-a", "nobody", queued[:2], queued, spared], tag="bulk")
    assert [(item["job_id"], item["done"]) for item in reply["items"]] == [(running, True), (queued, True)]
    assert reply["unknown"].keys() == {"nobody", queued[:2]}
    assert host.wait(running)["state"] == "canceled"
    assert guest.wait(queued)["started_at"] is None and guest.job(spared)["state"] == "waiting"
    assert _refusal(guest, "POST", "/jobs/stop", force=True)[0] == 400


@pytest.mark.parametrize("side", [0, 1], ids=["initiator", "peer"])
def test_a_forced_stop_kills_tasks_that_a_graceful_one_waits_for(pair, side, tmp_path):
    files = [tmp_path / "guest", tmp_path / "host"]
    job_id = pair[0].submit(*sites.misbehaving_job(*({"act": "spawn", "file": str(file)} for file in files)))
    wait_for(lambda: all(file.exists() and file.read_text().endswith("\n") for file in files))
    pids = [int(pid) for file in files for pid in file.read_text().split()]
    _stop(pair[side], jobs=[job_id])
    for server in pair:
        _wait_for_reason(server, job_id, "its tasks are being stopped")
    assert not any(sites.is_gone(int(file.read_text().split()[0])) for file in files)
    _stop(pair[side], jobs=[job_id], force=True)
    assert [server.wait(job_id, timeout=20)["state"] for server in pair] == ["canceled", "canceled"]
    assert all(map(sites.is_gone, pids))
