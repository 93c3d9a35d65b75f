"""What needs no server: the preview's choices, a dry run's two ends, and the limits on ids and slots."""

from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pytest

from fedflow.components import catalog
from fedflow.home import Home
from fedflow.runtime.context import Context
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.scheduler.decide import World, decide
from fedflow.scheduler.enrol import enrol
from fedflow.services.disclosure import preview
from fedflow.services.operation import parties
from fedflow.services.running import dry_run
from fedflow.services.site import Site
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Forbidden, Invalid
from fedflow.spec.health import Health, LinkHealth
from fedflow.spec.job import Documents, Reservation, new_job, with_status
from fedflow.spec.members import Member
from fedflow.spec.module import TableName
from fedflow.spec.planning import plan_job
from fedflow.store import lineage
from tests.sites import Server, probe_job

GUEST, HOST = Member("guest", 1), Member("host", 2)


def plan(conf, dsl):
    return plan_job(conf, dsl, modules=catalog.installed(), local_party=None, peers=(), seed=0).plan


def question(guest=1, hosts=(2,), **parameters):
    return {"plan": plan(*probe_job(guest, hosts, **parameters)).for_party(2).model_dump(mode="json")}


@pytest.fixture
def site(tmp_path):
    """Party 2's, paired with party 1."""
    card = parties.initialise(Home.at(tmp_path / "1"), 1, 0, None, None)
    parties.initialise(home := Home.at(tmp_path / "2"), 2, 0, None, None)
    parties.add(opened := Site.open(home), card.model_dump())
    yield opened
    opened.db.close()


def test_the_preview_leaves_out_what_is_not_sent_or_stays_within_a_party(site):
    assert not preview.messages(site, plan(*probe_job(1, (2,)))).messages
    listed = preview.messages(site, plan(*probe_job(1, (1, 2), rounds=3))).messages
    assert [(e.flow.sender, e.flow.receiver, e.flow.times) for e in listed] == [(GUEST, HOST, 3), (HOST, GUEST, 3)]


@pytest.mark.parametrize("module", ["HomoLR", "HeteroLR"])
@pytest.mark.parametrize(("hosts", "warnings"), [((2,), 1), ((1, 2), 1), ((2, 3), 0)])
def test_the_preview_warns_of_a_sum_over_two_parties(site, module, hosts, warnings):
    conf, dsl = probe_job(1, hosts)
    dsl["components"]["train"] = {"module": module, "input": {"data": {"train_data": ["probe_0.data"]}}}
    assert len(preview.messages(site, plan(conf, dsl)).warnings) == warnings


def test_the_preview_says_when_it_cannot_list_a_modules_messages(site):
    found = preview.messages(replace(site, modules={}), plan(*probe_job(1, (2,), rounds=1)))
    assert "this site has no Probe version 1" in found.warnings[0]


def test_a_site_answers_only_the_initiator_of_a_valid_job_that_it_is_in(site):
    assert dry_run.answer(site, 1, question())["problems"] == []
    for asker, body in ((3, question(hosts=(2, 3))), (1, question(hosts=(3,)))):
        with pytest.raises(Forbidden):
            dry_run.answer(site, asker, body)
    with pytest.raises(Invalid):
        dry_run.answer(site, 1, {"plan": []})


def test_a_site_reports_versions_parameters_and_consent_together(site):
    body = question(length=3, seconds=1000)
    first, second, _ = body["plan"]["components"]
    first["module_version"] = 7
    second["parts"][1]["parameters"] = {"novelty": 1}
    version, parameters, consent = (problem["message"] for problem in dry_run.answer(site, 1, body)["problems"])
    assert "no Probe version 7" in version
    assert "novelty" in parameters
    assert "needs the owner's consent" in consent


def test_another_initiators_model_looks_like_a_missing_one(site):
    body, own = question(), plan(*probe_job(2, ()))
    body["plan"]["trained_by"] = job_id = "1" * 20
    missing = dry_run.answer(site, 1, body)
    documents = Documents(plan=own, dsl={}, conf={}, pipeline_dsl={})
    enrol(site.db, site.home, site.settings, new_job(job_id, own, 2, 0, 60), documents, site.modules)
    lineage.add(site.db, job_id, {TableName("private", "patients"): frozenset({"age"})})
    assert dry_run.answer(site, 1, body) == missing
    assert len(missing["problems"]) == 1


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ({}, "its answer is malformed, so its part was not checked"),
        ({"problems": [{"message": ["x"], "fix": "y"}]}, "its answer is malformed, so its part was not checked"),
        ({"problems": [{"message": "\ud800", "fix": "y"}]}, "its answer is malformed, so its part was not checked"),
        ({"problems": [{"message": "no\nProblem at party 2", "fix": "y", "party_id": 2}]}, "no Problem at party 2"),
        ({"problems": [{"message": "x" * 9000, "fix": "y"}]}, "x" * 597 + "..."),
    ],
    ids=["empty", "not text", "not unicode", "two lines", "long"],
)
def test_a_peers_answer_is_checked_and_counts_as_its_own_words(site, monkeypatch, reply, shown):
    monkeypatch.setattr(Site, "health", lambda _: Health(links={1: LinkHealth(up=True)}))
    monkeypatch.setattr(Site, "ask", lambda *_: reply)
    found = dry_run.run(site, *probe_job(2, (1,)))
    assert [(party, problem.message) for party, problem in found.problems] == [(1, shown)]


@pytest.mark.parametrize(
    ("careful", "guest_ids", "host_ids", "its_messages"),
    [
        (HOST, range(20), range(4), []),
        (HOST, range(4), range(20), ["host_ids"]),
        (HOST, range(20), range(16, 40), ["host_ids", "tags"]),
        (GUEST, range(4), range(20), []),
        (GUEST, range(20), range(16, 40), ["guest_ids"]),
        (HOST, range(5), range(5), None),
        (GUEST, range(5), range(5), None),
    ],
)
def test_intersection_stops_as_soon_as_it_knows_of_too_few_ids(monkeypatch, careful, guest_ids, host_ids, its_messages):
    sent, send = [], Context.send

    def record(context, receiver, kind, value):
        sent.append((context.member, kind))
        send(context, receiver, kind, value)

    monkeypatch.setattr(Context, "send", record)
    members = {
        member: Given(
            {}, {"data": Table(pa.table({"id": list(map(str, ids))}))}, min_intersection=5 * (member == careful)
        )
        for member, ids in ((GUEST, guest_ids), (HOST, host_ids))
    }
    if its_messages is None:
        assert len(run_in_memory(catalog.installed()["Intersection"], members).produced[careful].tables[0]) == 5
        return
    with pytest.raises(TaskError, match=r"min_intersection is 5, and .* only 4 ids"):
        run_in_memory(catalog.installed()["Intersection"], members)
    assert [kind for member, kind in sent if member == careful] == its_messages


def test_a_peer_at_its_cap_does_not_hold_up_a_peer_whose_turn_is_later():
    def asked(number, initiator, cores):
        job = new_job(str(number), plan(*probe_job(initiator, (2,), job={"task_cores": cores})), 2, number, 600)
        return with_status(job, reservation=Reservation(asked=True))

    jobs = [asked(1, 1, 1), asked(2, 1, 8), asked(3, 3, 1), asked(4, 3, 1)]
    decided = decide(jobs, World(10, slots=3, max_peer_slots=2))
    assert [(job.status.slots, job.status.reservation.capped) for job in decided] == [
        (1, False),
        (0, True),
        (1, False),
        (1, False),
    ]


def test_a_site_does_not_start_with_an_unknown_kind_among_forbidden_messages(tmp_path):
    server = Server(tmp_path / "site", forbidden_messages="tags Probe.ping HeteroLR.score")
    with closing(server):
        server.launch()
        assert server.process.wait(60) == 2
    assert server.log.read_text().count("did you mean") == 1
    assert 'did you mean "HeteroLR.scores"' in server.log.read_text()
