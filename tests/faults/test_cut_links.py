"""Three sites with one slot each. Only the guest can dial the host, through a proxy; the host's clock runs ahead."""

from contextlib import closing
from datetime import datetime

import pytest

from fedflow.store import jobs
from fedflow.store.database import Database
from tests.proxy import Proxy
from tests.sites import Server, misbehaving_job, probe_job, running, wait_for

AHEAD = 600


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    settings = {"slots": 1, "stop_grace_seconds": 0.3, "extra_modules": True}
    guest, host, third = (Server(folder / str(party), party, **settings) for party in (9999, 10000, 10001))
    host.variables["FEDFLOW_MODULE_CLOCK_SHIFT"] = str(AHEAD)
    guest.variables["TEST_IMPATIENT"] = host.variables["TEST_IMPATIENT"] = "1"
    link, way_back = Proxy(guest, host), Proxy(host, guest)
    way_back.cut()
    guest.trust(third.card)
    third.trust(guest.card)
    with running(guest, host, third) as servers:
        yield servers, link
    link.close()
    way_back.close()


@pytest.fixture
def sites(network):
    servers, link = network
    for server in servers:
        server.wait_for_links()
    yield servers
    link.heal()


@pytest.fixture
def link(network):
    return network[1]


def wait_until_it_names(site, job_id, peer):
    wait_for(
        lambda: f"party {peer.party} cannot be reached" in str(site.job(job_id)["reason"]), "the reason", pause=0.1
    )


@pytest.mark.parametrize("initiator", [0, 1])
def test_jobs_run_over_a_one_way_route_with_clocks_apart_and_no_duration_is_negative(sites, initiator):
    one, other = sites[initiator], sites[1 - initiator]
    job_id = one.submit(*probe_job(one.party, [other.party], length=2, rounds=2, job={"timeout": AHEAD / 2}))
    ended = [site.wait(job_id) for site in sites[:2]]

    at_guest, at_host = (datetime.fromisoformat(job["created_at"]) for job in ended)
    assert (at_host - at_guest).total_seconds() == pytest.approx(AHEAD, abs=60)
    for site, job in zip(sites, ended, strict=False):
        assert job["state"] == "success"
        for item in [job, *(attempt for task in site.tasks(job_id) for attempt in task["attempts"])]:
            times = [datetime.fromisoformat(item[f"{name}_at"]) for name in ("created", "started", "ended")]
            assert times == sorted(times)
            assert all(0 <= (value or 0) <= AHEAD / 2 for name, value in item.items() if name.endswith("_seconds"))


def test_a_link_that_goes_silent_is_named_and_its_lost_messages_are_sent_again(sites, link, chat):
    guest, host, _ = sites
    link.black_hole()
    wait_until_it_names(guest, chat.id, host)
    wait_until_it_names(host, chat.id, guest)

    # Once its reservation has lapsed the job could lose its slot, but not to one that needs the same peer.
    queued = host.submit(*probe_job(host.party, [guest.party]))
    with closing(Database(host.home)) as db:
        wait_for(lambda: not jobs.get(db, chat.id).status.reservation.asked, "the reservation to lapse", pause=0.1)
    link.delay = 0.05
    link.heal()
    host.wait_for_links()
    chat.wait_until_flowing()
    link.delay = 0
    assert chat.finish() == [["success"], ["success"]]
    assert host.wait(queued)["state"] == "success"


def test_a_stranded_job_gives_the_only_slot_to_other_jobs_and_finishes_later(sites, link, chat):
    guest, host, third = sites
    link.cut()
    wait_until_it_names(guest, chat.id, host)
    queued = guest.submit(*probe_job())
    others = {guest: guest.submit(*probe_job(hosts=[third.party])), host: host.submit(*probe_job(host.party, []))}

    assert [site.wait(job_id)["state"] for site, job_id in others.items()] == ["success", "success"]
    wait_until_it_names(guest, queued, host)
    assert guest.job(chat.id)["state"] == "running"
    link.heal()
    assert chat.finish() == [["failed", "success"]] * 2
    assert guest.attempts(chat.id, "bad")[0]["cause"]["code"] == "slot_released"
    assert host.wait(queued)["state"] == "success"


@pytest.mark.parametrize("stopper", [0, 1], ids=["coordinator", "host"])
def test_a_stop_works_at_once_and_reaches_the_peer_when_it_returns(sites, link, chat, stopper):
    here, there = sites[stopper], sites[1 - stopper]
    link.cut()
    wait_until_it_names(here, chat.id, there)
    assert here.call("POST", f"/jobs/{chat.id}/stop")["stopped"]
    here.wait_until_idle()
    assert (here.job(chat.id)["state"], there.job(chat.id)["state"]) == ("canceled", "running")

    link.heal()
    for site in (here, there):
        job = site.wait(chat.id)
        assert (job["state"], job["cause"]["party_id"]) == ("canceled", here.party)


def test_when_one_party_fails_while_another_is_unreachable_all_end_with_the_first_cause(sites, link, tmp_path):
    guest, host, third = sites
    first, second = tmp_path / "first", tmp_path / "second"
    conf, dsl = misbehaving_job({"act": "sleep"}, {"act": "raise_later", "file": str(second)})
    conf["role"]["host"].append(third.party)
    conf["component_parameters"]["role"]["host"]["1"] = {"bad": {"act": "raise_later", "file": str(first)}}
    job_id = guest.submit(conf, dsl)
    for site in sites:
        site.wait_until_working(job_id)
    link.cut()
    wait_until_it_names(guest, job_id, host)

    first.touch()
    assert guest.wait(job_id)["state"] == third.wait(job_id)["state"] == "failed"
    second.touch()
    wait_for(lambda: host.attempts(job_id, "bad")[0]["state"] == "failed", "the second failure")
    link.heal()
    for site in sites:
        job = site.wait(job_id)
        assert (job["state"], job["cause"]["party_id"]) == ("failed", third.party)
