"""Two servers on one MySQL database and one home, paired with a third."""

import json
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from fedflow.rest import Rest
from fedflow.store import lease
from fedflow.store.database import Database
from tests.databases import database_name
from tests.failover import frozen, scheduling_first, twins
from tests.sites import probe_job, wait_for


@pytest.fixture(scope="module")
def site(tmp_path_factory, mysql):
    with twins(tmp_path_factory.mktemp("failover"), mysql.new_url()) as servers:
        yield servers


def read_lease(server):
    with closing(Database(server.home, server.settings["database_url"])) as db:
        return lease.read(db)


def is_fork_server(process):
    with suppress(psutil.Error):
        return "fedflow.executors.fork_server" in process.cmdline()


@contextmanager
def job_in_flight(server, peer):
    """A task waits through the block for the peer's, which starts late. No attempt may have to be repeated."""
    conf, dsl = probe_job(length=2)
    conf["component_parameters"]["common"]["probe_0"] = {"rounds": 3}
    with frozen([p for p in psutil.Process(peer.process.pid).children(recursive=True) if is_fork_server(p)]):
        job_id = server.submit(conf, dsl)
        server.wait_until_working(job_id)
        yield
        assert server.tasks(job_id)[0]["state"] == "running"
    assert [site.wait(job_id)["state"] for site in (server, peer)] == ["success", "success"]
    assert {len(task["attempts"]) for task in server.tasks(job_id)} == {1}
    assert server.get(f"/jobs/{job_id}/tasks/probe_0")["summary"]["rounds"] == 3


def address_found_from_the_home(server):
    with Rest(server.home) as client:
        return client.get("site")["url"]


def test_the_server_that_stands_by_takes_requests_and_the_other_runs_them(site):
    leader, standby = scheduling_first(site)
    standby.upload("shop.rows", "id,x\na,1\n")
    job_id = standby.submit(*probe_job())
    assert leader.wait(job_id)["state"] == "success"
    assert leader.get("/tables/shop/rows/rows")["rows"] == [["a", 1]]
    assert job_id not in standby.log.read_text()


def test_the_other_takes_over_from_a_server_frozen_in_a_transaction_which_does_no_harm_on_waking(site, mysql):
    leader, standby = scheduling_first(site)
    name, epoch = database_name(leader.settings["database_url"]), read_lease(leader).epoch

    with job_in_flight(standby, site.peer), mysql.connect(name) as blocker, blocker.cursor() as cursor:
        # The next renewal queues behind this lock, so its process is granted the row only once it is frozen.
        processes, before = leader.own_processes(), mysql.lock_waits()
        blocker.begin()
        cursor.execute("SELECT id FROM site FOR UPDATE")
        wait_for(lambda: mysql.lock_waits() > before, "a renewal to wait")
        with frozen(processes):
            blocker.commit()
            meanwhile = standby.submit(*probe_job(hosts=[]))
            standby.wait_until_scheduling()
            assert address_found_from_the_home(leader) == standby.url
            woke = leader.log.stat().st_size

    wait_for(lambda: b"stands by" in leader.log.read_bytes()[woke:], "the old server to stand by")
    assert leader.wait(meanwhile)["state"] == "success"
    assert leader.wait(leader.submit(*probe_job()))["state"] == "success"
    assert read_lease(leader).epoch == epoch + 1
    assert address_found_from_the_home(leader) == standby.url
    assert b"Job " not in leader.log.read_bytes()[woke:]


def test_a_scheduler_that_finds_its_lease_taken_leaves_by_itself(site):
    leader, standby = scheduling_first(site)
    scheduler = json.loads(read_lease(leader).holder)[1]
    with closing(Database(leader.home, leader.settings["database_url"])) as db:
        epoch = wait_for(lambda: lease.take(db, lease.read(db), json.dumps(["another machine", 1, 0])))
        wait_for(lambda: lease.renew(db, epoch) or not psutil.pid_exists(scheduler), "it to leave", pause=0.1)
        lease.release(db, epoch)
    assert "Another server has taken over" in leader.log.read_text()
    standby.wait_until_healthy()


def test_the_other_takes_over_from_a_killed_server_and_adopts_its_attempts(site):
    leader, standby = scheduling_first(site)
    with job_in_flight(standby, site.peer):
        leader.kill()
        standby.wait_until_scheduling()
    assert address_found_from_the_home(leader) == standby.url
