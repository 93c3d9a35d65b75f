import time
from pathlib import Path

import pytest

from fedflow.components import catalog
from fedflow.server import election
from fedflow.services.disclosure import ledgers
from fedflow.services.site import Site
from fedflow.spec.ledger import Crossing, Flow
from fedflow.spec.members import Member
from fedflow.spec.module import TableName
from fedflow.store import audit, journals, lineage
from fedflow.store.ledgers import Search
from fedflow.store.settings import Settings

JOBS = [f"202601010000000000000000{index}" for index in range(3)]
PONG = Flow("out", "pong", "probe_0", 0, "Probe", Member("host", 2), Member("guest", 1))


@pytest.fixture
def site(home, db):
    home.journals.mkdir()
    return Site(home, Settings(party_id=2), db, catalog.installed())


@pytest.fixture
def close(site):
    epoch = election.win(site.db, lambda: None)
    return lambda: ledgers.close_due(site, epoch, time.time() + 60)


def cross(site, job_id, sequence=0, digest="a", flow=PONG):
    journals.append(site.home.journals, (job_id, 0), Crossing(1, flow, sequence, 10, digest, 0.0))


def found(site, offset=0, limit=10, **search):
    page, total = ledgers.find(site, Search(**search), offset, limit)
    return [(JOBS.index(each.job_id), [entry.messages for entry in each.entries]) for each in page], total


def test_a_repeat_counts_once_but_other_bytes_count_again_and_order_does_not_matter(site):
    crossings = [(0, "a"), (1, "b"), (1, "b"), (1, "c")]
    for job_id, order in zip(JOBS, [crossings, crossings[::-1], [(0, "a"), (1, "b"), (1, "d")]], strict=True):
        for sequence, digest in order:
            cross(site, job_id, sequence, digest)
    other, reversed_, first = (ledger.entries[0] for ledger in ledgers.find(site, Search(), 0, 10)[0])
    assert (first.messages, first.size) == (3, 30)
    assert first.digest == reversed_.digest != other.digest


def test_a_torn_line_or_a_fold_that_is_cut_short_changes_no_count(site, close, monkeypatch):
    cross(site, JOBS[0])
    with next(site.home.journals.iterdir()).open("ab") as journal:
        journal.write(b'\n[1,["out","po')
    cross(site, JOBS[0], 1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", lambda path: None)
        close()
    assert found(site) == ([(0, [2])], 1)
    cross(site, JOBS[0], 2)
    close()
    assert found(site) == ([(0, [3])], 1)
    assert not list(site.home.journals.iterdir())
    closings, _ = audit.newest(site.db, "ledger.close", 0, 10)
    assert [entry.details["entries"][0]["messages"] for entry in closings] == [3, 2]


def test_open_and_closed_ledgers_are_found_by_job_party_and_table_in_pages(site, close):
    table, relayed = TableName("clinic", "patients"), PONG._replace(receiver=Member("host", 3), sealed=True)
    for job_id in JOBS[1:]:
        cross(site, job_id)
    cross(site, JOBS[1], flow=relayed)
    close()
    for sequence in range(2):
        cross(site, JOBS[0], sequence, flow=relayed)
    for job_id in (JOBS[0], JOBS[2]):
        lineage.add(site.db, job_id, {table: frozenset("x")})

    everything = [(0, [2]), (2, [1]), (1, [1, 1])]
    assert found(site) == found(site, party=1) == (everything, 3)
    assert [found(site, offset, 1) for offset in range(3)] == [([item], 3) for item in everything]
    assert found(site, party=3) == ([(0, [2]), (1, [1])], 2)
    assert found(site, party=4) == ([], 0)
    assert found(site, table=table) == (everything[:2], 2)
    assert found(site, job_id=JOBS[1]) == (everything[2:], 1)
