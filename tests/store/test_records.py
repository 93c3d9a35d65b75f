"""Tables, peers, passes and deployments, on each engine."""

import secrets

import pytest

from fedflow.spec.errors import Conflict
from fedflow.spec.members import MAX_PARTY_ID, Member
from fedflow.spec.module import TableName
from fedflow.store import deployments, passes, peers, tables


def version(namespace, name):
    return tables.Version(
        secrets.token_hex(16), TableName(namespace, name), 1.8e9 + 0.25, 2**33, 2**40, (("名", "text"),)
    )


def test_names_that_differ_in_case_accents_or_trailing_space_are_different_tables(db):
    names = ["cafe", "Cafe", "café", "cafe\u0301", "cafe ", "😀", "😁", "ss", "ß", "😀" * 200]
    added = [version(name, "t") for name in names] + [version("n", name) for name in names]
    for each in added:
        tables.add(db, each, replace=False)
    assert [tables.current(db, each.table) for each in added] == added
    assert tables.current(db, TableName("n", "CAFE")) is None
    assert tables.listing(db, 2, 50) == (sorted(added, key=lambda each: each.table)[2:], len(added))


def test_a_table_is_replaced_only_on_request_and_a_pin_keeps_the_old_version(db):
    old, new, member = version("n", "t"), version("n", "t"), Member("guest", 1)
    tables.add(db, old, replace=False)
    tables.pin(db, "1", "reader", member, old)
    with pytest.raises(Conflict, match="exists"):
        tables.add(db, new, replace=False)
    tables.add(db, new, replace=True)
    tables.pin(db, "1", "Reader", member, new)
    assert tables.listing(db, 0, 9) == ([new], 1)
    assert tables.pinned(db, "1") == {("reader", member): old, ("Reader", member): new}


def test_a_party_has_one_card(db):
    for party, card in ((MAX_PARTY_ID, "old"), (0, "zero"), (MAX_PARTY_ID, "new")):
        peers.put(db, party, card, 1000)
    assert list(peers.cards(db).items()) == [(0, "zero"), (MAX_PARTY_ID, "new")]


def test_a_pass_ends_when_it_expires_or_is_removed(db):
    passes.add(db, "a", "ada", 1.8e9, 1.8e9 + 1)
    assert passes.holder(db, "a", 1.8e9 + 0.5) == "ada"
    assert passes.holder(db, "A", 1.8e9) is None
    assert passes.holder(db, "a", 1.8e9 + 1) is None
    assert [passes.remove(db, "a", 1.8e9) for _ in range(2)] == ["ada", None]


def test_a_deployment_is_found_by_exactly_its_version(db):
    deployment = deployments.Deployment("1" * 25, "2" * 25, {"components": {"é": {}}}, 1.8e9 + 0.25)
    deployments.add(db, deployment)
    assert deployments.find(db, "1" * 25) == deployment
    assert deployments.find(db, "1" * 24 + "2") is None
