"""A coordinator that orders what it likes, played by the test over a real link to a real site."""

import socket
import ssl
from contextlib import closing, contextmanager, suppress

import pytest

from fedflow import doorbell
from fedflow.components import catalog
from fedflow.federation import identity
from fedflow.spec.planning import plan_job
from tests.sites import Server, probe_job, running, wait_for

JOB = "1" * 25


@pytest.fixture
def host(tmp_path):
    with closing(Server(tmp_path / "guest", 9999)) as guest:
        site = Server(tmp_path / "host", 10000, peer_modules="", stop_grace_seconds=0)
        site.trust(guest.card)
        with running(site), dialled(site, guest) as link:
            yield site, link


@contextmanager
def dialled(site, guest):
    context = identity.tls_context(guest.home, server=False)
    context.verify_mode = ssl.CERT_NONE

    def greeted():
        with suppress(OSError):
            plain = socket.create_connection(("127.0.0.1", int(site.card["address"].rpartition(":")[2])), 30)
            link = context.wrap_socket(plain)
            try:
                doorbell.call(link, {"op": "hello", "protocol": 1, "oldest": 1})
            except OSError:
                link.close()
                raise
            return link

    with wait_for(greeted, "the link") as link:
        yield link


def order(link, run, second, **steps):
    """`probe_0` sleeps, and `probe_1` has the parameters `second`. Each step is an attempt's number and a state."""
    conf, dsl = probe_job(length=2, seconds=300)
    del dsl["components"]["probe_1"]["input"]
    conf["component_parameters"]["common"]["probe_1"] = second
    plan = plan_job(conf, dsl, modules=catalog.installed(), local_party=None, peers=(), seed=0).plan
    documents = {"plan": plan.model_dump(mode="json"), "dsl": dsl, "conf": conf, "pipeline_dsl": {}}
    snapshot = {"op": "snapshot", "job_id": JOB, "run": run, "asked": True, "started": True, "remaining_seconds": 600}
    ordered = {name: {"attempt": number, "state": state} for name, (number, state) in steps.items()}
    doorbell.call(link, {**snapshot, "steps": ordered, "documents": documents})


def test_a_rerun_that_inherits_slots_starts_nothing_before_it_is_approved(host):
    site, link = host
    order(link, 0, {}, probe_0=(0, "running"), probe_1=(0, "waiting"))
    wait_for(lambda: site.task_log(JOB, "probe_0"), "the first run to hold its slots")
    order(link, 1, {"seconds": 601}, probe_0=(0, "running"), probe_1=(1, "running"))
    cause = wait_for(lambda: site.attempts(JOB, "probe_1")[-1]["cause"], "the attempt to be refused", timeout=20)
    assert cause["code"] == "refused"
    assert not site.task_log(JOB, "probe_1", 1)
