"""Rotation and removal at their awkward moments, on homes whose servers do not run."""

import subprocess
import sys
import time
from contextlib import closing

import pytest

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.services.disclosure import audit
from fedflow.services.operation import parties, unpairing
from fedflow.services.running import control
from fedflow.services.running import jobs as submitting
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict
from fedflow.spec.job import new_job
from fedflow.store import jobs, lease, peers
from tests.sites import probe_job

KILLED = """
import os, signal, sys
from fedflow.federation import identity, rotation
from fedflow.home import Home
from fedflow.services.operation import parties
from fedflow.services.site import Site

{step} = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
parties.rotate(Site.open(Home.at(sys.argv[1])))
"""


@pytest.fixture
def sites(tmp_path):
    """Party 1, which is paired with party 2 and party 3; and party 2."""
    for party in (1, 2):
        parties.initialise(Home.at(tmp_path / str(party)), party, 0, None, None)
    first, second = (Site.open(Home.at(tmp_path / name)) for name in "12")
    with closing(first.db), closing(second.db):
        parties.add(first, parties.card(second))
        parties.add(first, identity.generate(3).card(3, None))
        parties.add(second, parties.card(first))
        yield first, second


def introduce(first, second, hosts):
    job = submitting.submit(first, *probe_job(1, hosts)).job
    jobs.insert(second.db, new_job(job.id, job.plan, 2, time.time(), 600), jobs.documents(first.db, job.id))
    return job.id


@pytest.mark.parametrize(("step", "rotated"), [("rotation.audit.record", False), ("identity.install", True)])
def test_a_rotation_that_is_killed_happens_wholly_or_not_at_all(sites, step, rotated):
    site, _ = sites
    old = parties.card(site)
    audit.sign(site, time.time())
    assert (
        subprocess.run([sys.executable, "-c", KILLED.format(step=step), site.home.root], check=False).returncode == -9
    )
    assert audit.verify(site, time.time(), None, None).fault is None
    new = parties.card(site)
    assert (new.certificate != old.certificate, new.seal_key != old.seal_key) == (rotated, rotated)
    assert [path.name for path in site.home.keys.glob("*.pem")] == ["identity.pem"]


def test_rotation_is_refused_while_sealed_messages_may_be_on_their_way(sites):
    first, second = sites
    introduce(first, second, [2])
    relayed, old = introduce(first, second, [2, 3]), parties.card(second)
    with pytest.raises(Conflict, match=relayed):
        parties.rotate(second)
    assert parties.card(second) == old
    control.stop_all(second, [relayed])
    assert parties.rotate(second) != old


def test_a_queued_job_carries_the_seal_key_of_the_replaced_card(sites):
    first, second = sites
    job = submitting.submit(first, *probe_job(1, [2, 3])).job
    new = parties.add(first, parties.rotate(second), replace=True)
    assert jobs.get(first.db, job.id).plan.seal_keys == {**job.plan.seal_keys, 2: new.seal_key} != job.plan.seal_keys


def test_a_job_that_arrived_as_its_party_was_removed_is_ended_later(sites):
    first, second = sites
    job_id, epoch = introduce(first, second, [2]), lease.read(second.db).epoch
    unpairing.end_stranded(second, epoch, time.time())
    assert jobs.get(second.db, job_id).status.outcome is None
    peers.remove(second.db, 1)
    unpairing.end_stranded(second, epoch, time.time())
    status = jobs.get(second.db, job_id).status
    assert status.confirmed and status.outcome.cause.code == "unpaired"
