import hashlib
import random

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components.intersection import MODULE, exchange
from fedflow.crypto import curve
from fedflow.runtime.context import Context
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

MEMBERS = GUEST, HOST, OTHER, THIRD = Member("guest", 1), Member("host", 1), Member("host", 3), Member("host", 4)
COUNTING = {"cardinality_only": True, "sync_cardinality": True}


def people(start, stop):
    return random.Random(start).sample([f"person-{number:04}" for number in range(start, stop)], stop - start)


def table(ids):
    return Table(pa.table({"id": pa.array(ids, pa.string()), "y": [f"of {id_}" for id_ in ids]}), "y")


def intersect(*lists, cores=1, **parameters):
    members = {member: Given(parameters, {"data": table(ids)}) for member, ids in zip(MEMBERS, lists, strict=False)}
    return run_in_memory(MODULE, members, cores=cores)


def sent(run, kind, member):
    return [
        message.value
        for message in run.transcript
        if message.kind == kind and member in (message.sender, message.receiver)
    ]


def rows_of(array):
    return [row.tobytes() for row in array]


@pytest.fixture
def secrets(monkeypatch):
    """Every secret that a run draws, so that a test can read the transcript as its owner would."""
    drawn, draw = [], curve.new_secret

    def record():
        drawn.append(secret := draw())
        return secret

    monkeypatch.setattr(curve, "new_secret", record)
    return drawn


def test_all_members_get_their_shared_rows_in_the_same_order():
    run = intersect(people(0, 40), people(10, 60), people(20, 45))
    for member, rows in ((GUEST, 40), (HOST, 50), (OTHER, 25)):
        produced = run.produced[member]
        assert produced.tables == {0: table(sorted(people(20, 40)))}
        assert produced.summary == {"intersect_num": 20, "intersect_rate": 20 / rows, "cardinality_only": False}


def test_ids_match_only_when_written_the_same_way():
    run = intersect(["7", "07", "a", "客户", "1e3"], ["7.0", "07", "A", "客户", "1000"], only_output_key=True)
    assert run.produced[HOST].tables[0] == Table(pa.table({"id": ["07", "客户"]}))


@pytest.mark.parametrize("size", [31, 32, 33])
def test_ids_cross_in_batches_on_several_cores(monkeypatch, size):
    monkeypatch.setattr(exchange, "_BATCH", 8)
    monkeypatch.setattr(exchange, "_PIECE", 5)
    run = intersect(people(0, size), people(3, 70), cores=2)
    assert run.produced[GUEST].tables == run.produced[HOST].tables == {0: table(sorted(people(3, size)))}
    assert len(sent(run, "host_ids", HOST)) == 5


def test_the_transcript_holds_no_id_plain_or_hashed_and_differs_each_time():
    lists = people(0, 30), people(10, 40), people(20, 50)
    first, second = intersect(*lists), intersect(*lists)
    transcript = b"".join(message.data for message in first.transcript)
    for id_ in people(0, 50):
        digests = [hashlib.new(name, id_.encode()).digest() for name in ("md5", "sha1", "sha256", "sha512", "blake2b")]
        digests.append(curve.hash_to_points([id_]).tobytes())
        forms = [id_.encode(), *(digest[:8] for digest in digests), *(digest[:8].hex().encode() for digest in digests)]
        assert not [form for form in forms if form in transcript]
    for kind in ("guest_ids", "host_ids"):
        points = [row for run in (first, second) for row in rows_of(sent(run, kind, HOST)[0]["points"])]
        assert len(set(points)) == 60


def test_blinded_ids_are_sent_in_a_fresh_order(secrets):
    ids = people(0, 30)
    runs = [intersect(ids, ids) for _ in range(2)]
    hashed = curve.hash_to_points(ids)
    row = {point: index for secret in secrets for index, point in enumerate(rows_of(curve.blind(secret, hashed)))}
    orders = [
        [row[point] for point in rows_of(sent(run, kind, HOST)[0]["points"])]
        for run in runs
        for kind in ("guest_ids", "host_ids")
    ]
    assert len({tuple(order) for order in [*orders, range(30), np.argsort(ids)]}) == 6


def test_a_host_is_told_only_the_final_intersection():
    run = intersect(people(0, 30), people(0, 30), people(25, 40))
    assert {message.kind for message in run.transcript if message.receiver == HOST} == {"guest_ids", "shared_rows"}
    assert np.unpackbits(sent(run, "shared_rows", HOST)[0]).sum() == 5


@pytest.mark.parametrize("parameters", [{"sync_intersect_ids": False}, {"cardinality_only": True}])
def test_without_sync_a_host_is_told_nothing(parameters):
    run = intersect(people(0, 10), people(6, 20), **parameters)
    assert run.produced[GUEST].summary["intersect_num"] == 4
    assert (run.produced[HOST].tables, run.produced[HOST].summary["intersect_num"]) == ({}, -1)
    assert not [message for message in run.transcript if message.kind.startswith("shared")]


@pytest.mark.parametrize(("hosts", "count"), [(1, 25), (2, 20), (3, 15)])
def test_cardinality_is_exact_and_gives_no_table(hosts, count):
    run = intersect(*[people(5 * index, 30 + index) for index in range(hosts + 1)], **COUNTING)
    assert [(each.summary["intersect_num"], each.tables) for each in run.produced.values()] == [(count, {})] * (
        hosts + 1
    )


def test_when_counting_the_tags_do_not_return_in_the_guests_order(secrets):
    run = intersect(people(0, 30), people(20, 40), **COUNTING)
    points, tags = sent(run, "guest_ids", HOST)[0]["points"], rows_of(sent(run, "tags", HOST)[0])
    in_order = [rows_of(curve.blind(secret, points)[:, : exchange.TAG_BYTES]) for secret in secrets]
    assert sorted(tags) in map(sorted, in_order)
    assert tags not in in_order


@pytest.mark.parametrize("parameters", [{}, {"sync_intersect_ids": False}, COUNTING])
@pytest.mark.parametrize("lists", [(["a"], ["b"]), (["a", "b"], ["a"], ["b"]), ([], ["a"]), (["a"], [])])
def test_no_shared_id_fails_with_that_cause(lists, parameters):
    with pytest.raises(TaskError, match="the intersection is empty"):
        intersect(*lists, **parameters)


def test_only_one_side_may_repeat_ids():
    with pytest.raises(TaskError, match="repeated"):
        intersect(["a", "b"], ["a", "a"])


@pytest.mark.parametrize(
    ("kind", "value", "parameters"),
    [
        ("guest_ids", "text", {}),
        ("host_ids", {"points": np.ones((2, 31), np.uint8), "last": True}, {}),
        ("host_ids", {"points": np.zeros((1, 32), np.uint8), "last": True}, {}),
        ("tags", np.ones((1, 16), np.uint8), {}),
        ("shared_rows", np.ones(1, np.int64), {}),
        ("shared_count", 3, COUNTING),
        ("key_request", b"short", COUNTING),
        ("key_request", bytes(32), COUNTING),
    ],
)
def test_a_malformed_message_fails_as_one(monkeypatch, kind, value, parameters):
    send = Context.send
    monkeypatch.setattr(
        Context, "send", lambda self, to, as_, real: send(self, to, as_, value if as_ == kind else real)
    )
    with pytest.raises(TaskError) as caught:
        intersect(["a", "b"], ["a", "c"], **parameters)
    assert caught.value.code == "bad_message"


def test_other_methods_are_served_with_notes():
    given = {"intersect_method": "RSA", "rsa_params": {"key_length": 1024, "salt": None}, "run_preprocess": True}
    assert [note.path for note in MODULE.parameters.model_validate(given).notes()] == list(given)
    assert not list(MODULE.parameters.model_validate({"join_method": "inner_join", "run_cache": False}).notes())


@pytest.mark.parametrize(
    ("name", "value"), [("join_method", "left_join"), ("with_sample_id", True), ("allow_info_share", True)]
)
def test_what_would_send_ids_or_columns_is_refused_by_name(name, value):
    given = {name: value}
    with pytest.raises(ValidationError, match=f"(?s){name}.*not supported|not supported.*{name}"):
        MODULE.parameters.model_validate(given)


def test_making_a_cache_sends_nothing_and_says_so():
    assert not intersect(["a"], ["a"], run_cache=True).transcript
    assert [note.path for note in MODULE.parameters.model_validate({"run_cache": True}).notes()] == ["run_cache"]


@pytest.mark.parametrize("left", ["guest", "host"])
def test_the_other_side_repeats_its_row_for_a_repeated_id(left):
    lists = [["c", "a", "x", "c", "x", "c"], ["a", "y", "c"]][:: 1 if left == "guest" else -1]
    run = intersect(*lists, sample_id_generator=left)
    for member in (GUEST, HOST):
        assert run.produced[member].tables[0].rows.to_pydict() == table(list("accc")).rows.to_pydict()
        assert run.produced[member].summary["intersect_num"] == 2


def test_new_sample_id_makes_repeated_ids_unique():
    run = intersect(["b", "a", "b"], ["a", "b"], new_sample_id=True)
    for member in (GUEST, HOST):
        assert run.produced[member].tables[0].rows.to_pydict() == {"id": list("012"), "y": ["of a", "of b", "of b"]}


def test_a_left_join_adds_empty_rows_without_sending_an_id():
    run = intersect(people(0, 6), people(3, 9), people(2, 5), join_method="left_join", new_sample_id=True)
    guest, *hosts = (run.produced[member].tables[0].rows.to_pydict() for member in (GUEST, HOST, OTHER))
    assert sorted(guest["y"]) == [f"of {person}" for person in sorted(people(0, 6))]
    assert len(set(guest["id"])) == 6
    assert hosts == [{"id": guest["id"], "y": ["of person-0003", "of person-0004", *[None] * 4]}] * 2
    assert not any(b"person" in message.data for message in run.transcript)
