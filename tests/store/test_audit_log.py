import json
from dataclasses import replace
from itertools import pairwise

import pytest

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.server import election
from fedflow.services.disclosure import audit, audit_proof
from fedflow.services.operation import parties
from fedflow.services.site import Site
from fedflow.store import audit as stored
from fedflow.store.schema import AuditRow
from fedflow.store.settings import Settings


@pytest.fixture
def site(home, db):
    """Its log has nine entries, of which 4 and 9 are checkpoints."""
    site = Site(home, Settings(), db, {})
    for count in (3, 4):
        for _ in range(count):
            stored.record(db, "grant.add", 1.5, party=7, table="klinik.größe")
        audit.sign(site, 2.25)
    return site


def exported(site):
    return list(audit.export(site, 3.0))


def store(site, rows):
    with site.db.writing():
        site.db.change(AuditRow.delete())
        site.db.change(AuditRow.insert_many(rows))


def edit(rows):
    rows[5]["entry"] = rows[5]["entry"].replace('"party": 7', '"party": 8')


def relabel(rows):
    rows[5]["action"] = "other"


def remove(rows):
    del rows[5]


def reorder(rows):
    rows[5:7] = rows[6] | {"number": 6}, rows[5] | {"number": 7}


def cut(rows):
    del rows[7:]


def recompute(rows):
    edit(rows)
    for before, row in pairwise(rows):
        row["digest"] = stored.chain(before["digest"], row["entry"])


def test_each_tampering_is_named_in_an_export_and_in_the_live_log(site):
    lines, remembered = exported(site), site.home.last_signed.read_bytes()
    assert audit_proof.verify(lines)[::2] == audit.verify(site, 3.0, None, None)[::2] == (9, None)
    faults = {
        edit: (6, "edited"),
        relabel: (6, "edited"),
        remove: (6, "removed"),
        reorder: (6, "reordered"),
        cut: (8, "cut"),
        recompute: (5, "rewritten"),
    }
    for tamper, fault in faults.items():
        tamper(rows := [json.loads(line) for line in lines])
        assert audit_proof.verify(json.dumps(row).encode() for row in rows).fault[:2] == fault
        store(site, rows)
        site.home.last_signed.write_bytes(remembered)
        assert audit.verify(site, 4.0, None, None).fault[:2] == fault
    assert audit_proof.verify([*lines[:2], b"\xff{"]).fault[:2] == (3, "edited")
    assert audit_proof.verify([]).fault[:2] == (1, "cut")


def test_a_cut_at_a_checkpoint_needs_an_earlier_export_or_the_homes_memory(site):
    lines = exported(site)
    earlier = audit_proof.checkpoint_in(lines[-1])
    assert audit_proof.verify(lines[:4]).fault is None
    assert audit_proof.verify(lines[:4], earlier).fault[:2] == (5, "cut")

    store(site, [json.loads(line) for line in lines[:4]])
    for _ in range(6):
        stored.record(site.db, "grant.add", 5.0)
    audit.sign_due(site, election.win(site.db, lambda: None), 6.0)
    assert stored.head(site.db)[0] == 11
    assert audit.verify(site, 7.0, None, None).fault[:2] == (5, "rewritten")


def test_a_log_signed_anew_with_another_key_fails_against_the_card(site, tmp_path):
    card = identity.own_card(site.home, Settings(party_id=1))
    store(site, [json.loads(line) for line in exported(site)[:3]])
    forged = exported(replace(site, home=Home(tmp_path / "forger")))
    assert audit_proof.verify(forged).fault is None
    assert audit_proof.verify(forged, None, audit_proof.key_on(card)).fault[:2] == (1, "unknown_key")
    assert audit.verify(site, 4.0, None, None).fault


def test_after_a_rotation_the_log_holds_against_the_old_card_and_the_new(site):
    site = replace(site, settings=Settings(party_id=1))
    earlier = audit_proof.checkpoint_in(exported(site)[-1])
    cards = [parties.card(site), parties.rotate(site), parties.rotate(site)]
    for card in [*cards, None]:
        verdict = audit.verify(site, 4.0, earlier, card)
        assert (verdict.fault, verdict.keys) == (None, list(map(audit_proof.key_on, cards)))
