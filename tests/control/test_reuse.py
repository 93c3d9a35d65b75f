"""Reuse and FATE's `inheritance_info`, on two real sites whose link is tapped."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from fedflow.store.schema import AttemptRow
from tests.control.driving import (
    GUEST,
    HOST,
    by_component,
    example,
    finish,
    ids_of,
    intersecting,
    model_of,
    own,
    put_ids,
    rerun,
    restart,
    run,
    submit,
    upload_examples,
)
from tests.sites import Server, running
from tests.wiretap import Wiretap


@pytest.fixture(scope="module")
def tapped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reuse")
    guest, host = (Server(folder / str(party), party, slots=3) for party in (GUEST, HOST))
    tap = Wiretap(host, guest)
    with running(guest, host):
        upload_examples(guest, host)
        yield (guest, host), tap
    tap.close()


@pytest.fixture(scope="module")
def sites(tapped):
    return tapped[0]


def intersect_new_tables(sites, table):
    put_ids(sites[0], table, "abcd")
    put_ids(sites[1], table, "bcde")
    return run(sites, intersecting(table))["job_id"]


@pytest.fixture
def table(request):
    return request.node.name[-40:].replace("[", "_").replace("]", "")


@pytest.fixture
def origin(sites, table):
    return intersect_new_tables(sites, table)


def reused(job):
    return {name: origin for name, origin in by_component(job, "reused_from").items() if origin}


def inheriting(table, job_id, components=("reader", "intersection")):
    return intersecting(table, inheritance_info={"job_id": job_id, "component_list": list(components)})


def spell_out(conf):
    """Say the same in other words."""
    conf["component_parameters"]["common"] = {"intersection": {"need_run": True, "sync_intersect_ids": True}}
    reader = own(conf, "host")["reader"]
    reader["table"]["table_name"] = reader["table"].pop("name")


def remove_outputs(site, job_id):
    shutil.rmtree(site.home.root / "tables" / job_id)


def test_a_job_that_asks_for_it_takes_over_outputs_at_both_sites_even_after_a_restart(sites, table, origin):
    restart(*sites)
    conf, dsl = intersecting(table)
    spell_out(conf)
    dsl["components"]["intersection"]["retries"] = 2
    job_id = run(sites, (conf, dsl), reuse=True)["job_id"]
    for site in sites:
        assert reused(site.job(job_id)) == {"intersection": origin}
        remove_outputs(site, origin)
        assert ids_of(site, job_id) == "bcd"
    assert reused(run(sites, intersecting(table), reuse=True)) == {"intersection": job_id}
    assert reused(run(sites, intersecting(table))) == {}


@pytest.mark.parametrize("party", [0, 1], ids=["guest", "host"])
def test_nothing_is_reused_once_either_partys_table_is_replaced(sites, table, origin, party):
    put_ids(sites[party], table, "bc")
    job = run(sites, intersecting(table), reuse=True)
    assert reused(job) == {}
    assert [ids_of(site, job["job_id"]) for site in sites] == ["bc", "bc"]


@pytest.mark.parametrize("party", [0, 1], ids=["guest", "host"])
def test_outputs_that_either_party_has_removed_are_made_again(sites, table, origin, party):
    remove_outputs(sites[party], origin)
    job = run(sites, intersecting(table), reuse=True)
    assert reused(job) == {}
    assert [ids_of(site, job["job_id"]) for site in sites] == ["bcd", "bcd"]


def test_nothing_is_reused_with_another_parameter_partner_or_initiator(sites, table, origin):
    guest, host = sites
    conf, dsl = intersecting(table)
    conf["component_parameters"]["common"] = {"intersection": {"sync_intersect_ids": False}}
    assert reused(run(sites, (conf, dsl), reuse=True)) == {}

    conf, dsl = intersecting(table)
    conf["role"]["host"] = [GUEST]
    job = run([guest], (conf, dsl), reuse=True)
    assert (reused(job), ids_of(guest, job["job_id"])) == ({}, "abcd")

    conf, dsl = intersecting(table)
    conf["initiator"] = {"role": "host", "party_id": HOST}
    assert reused(run((host, guest), (conf, dsl), reuse=True)) == {}


@pytest.mark.parametrize("changed", [0, 1], ids=["guest", "host"])
def test_jobs_that_run_at_once_compute_once(sites, table, origin, changed):
    guest, _ = sites
    put_ids(sites[changed], table, "bc")
    guest.call("PATCH", "/queue", json={"mode": "paused"})
    ids = [submit(guest, intersecting(table), reuse=True) for _ in range(3)]
    guest.call("PATCH", "/queue", json={"mode": "open"})
    assert sorted(len(reused(finish(sites, job_id))) for job_id in ids) == [0, 1, 1]
    assert {ids_of(site, job_id) for site in sites for job_id in ids} == {"bc"}


def test_what_is_made_of_an_earlier_jobs_output_is_reused_too(sites, origin):
    job = intersecting({"job_id": origin, "component_name": "intersection"})
    first = run(sites, job)["job_id"]
    assert reused(run(sites, job, reuse=True)) == {"intersection": first}


def test_a_rerun_from_a_named_component_computes_all_that_follows(sites, table, origin):
    job_id = run(sites, intersecting(table), reuse=True)["job_id"]
    assert reused(rerun(sites, job_id, component="reader")) == {}


def test_a_reused_model_predicts_and_its_results_can_be_tested_and_read(sites):
    guest, _ = sites

    def training(max_iter, **job_parameters):
        conf, dsl = example("homo_lr", **job_parameters)
        conf["component_parameters"]["common"]["lr"]["max_iter"] = max_iter
        return conf, dsl

    first = run(sites, training(3))["job_id"]
    assert reused(run(sites, training(2), reuse=True)).keys() == {"transform", "scale"}
    tag = {"model_tag": {"name": "again", "when": "evaluation.auc > 0.5"}}
    job = run(sites, training(3, on_success=tag), reuse=True)
    assert reused(job).keys() == {"transform", "scale", "lr", "evaluation"}
    for site in sites:
        assert model_of(site, job["job_id"]) == model_of(site, first)
        results = [site.get(f"/jobs/{job_id}/tasks/evaluation/metrics") for job_id in (first, job["job_id"])]
        assert results[0]["results"]
        assert results[0] == results[1]
        shutil.rmtree(site.home.root / "models" / first)

    conf, _ = example("homo_lr", job_type="predict", model_version="again")
    del conf["component_parameters"]["common"]
    predicted = run(sites, (conf, None))["job_id"]
    scores = [guest.get(f"/jobs/{job_id}/tasks/lr/outputs/data")["rows"] for job_id in (first, predicted)]
    assert [row[:4] for row in scores[0]] == [row[:4] for row in scores[1]]


def test_only_the_answer_crosses_and_no_label_or_wish_of_the_initiator(tapped, table, origin):
    sites, tap = tapped
    guest, host = sites
    wishes = {"save": [{"output": "intersection.data", "namespace": "secret_space", "name": "secret_table"}]}
    job = intersecting(table, on_success=wishes)
    job_id = run(sites, job, reuse=True, name="secret_name", tags=["secret_tag"], after=origin)["job_id"]
    assert reused(guest.job(job_id)) == {"intersection": origin}
    assert not [address for party in tap.received for address, _ in tap.letters(party) if address[0] == job_id]
    assert b"secret_" not in tap.everything(HOST)

    put_ids(host, table, "bc")
    missed = run(sites, intersecting(table), reuse=True)["job_id"]
    reports = [header for header, _ in tap.received[GUEST] if header.get("job_id") == missed]
    assert {attempt["code"] for report in reports for attempt in report["attempts"]} == {None, "changed"}
    for site, other in ((guest, HOST), (host, GUEST)):
        versions = [path.stem for path in site.home.uploads.glob("*.parquet")]
        with closing(sqlite3.connect(site.home.database)) as db:
            records = [
                json.loads(record) for (record,) in db.execute(f"SELECT record FROM {AttemptRow._meta.table_name}")
            ]
        fingerprints = [record["fingerprint"] for record in records if record.get("fingerprint")]
        assert versions
        assert fingerprints
        received = tap.everything(other)
        assert not [mark for mark in (*versions, *fingerprints) if mark.encode() in received]


@pytest.mark.parametrize("components", [("reader", "intersection"), ("intersection",)], ids=["all", "no_reader"])
def test_a_job_inherits_components_however_their_parameters_are_spelt(sites, table, origin, components):
    conf, dsl = inheriting(table, origin, components)
    spell_out(conf)
    source = {"data": {"data": ["intersection.data"]}}
    dsl["components"]["transform"] = {"module": "DataTransform", "input": source, "output": {"data": ["data"]}}
    job_id = run(sites, (conf, dsl))["job_id"]
    for site in sites:
        assert reused(site.job(job_id)) == dict.fromkeys(components, origin)
        assert ids_of(site, job_id, "transform") == "bcd"


def test_inheriting_fails_if_a_peers_table_has_changed_and_a_rerun_computes(sites, table, origin):
    put_ids(sites[1], table, "bc")
    job = run(sites, inheriting(table, origin), "failed")
    assert (job["cause"]["code"], job["cause"]["party_id"]) == ("changed", HOST)
    assert reused(rerun(sites, job["job_id"])) == {}
    assert ids_of(sites[0], job["job_id"]) == "bc"


def test_inheritance_is_refused_at_submit_by_name(sites, table, origin):
    guest, _ = sites

    def refused(job, words):
        for path in ("/jobs", "/jobs/check"):
            reply = guest.http.post(f"{guest.url}/api/v1{path}", json=dict(zip(("conf", "dsl"), job, strict=True)))
            (fault,) = reply.json().get("error", reply.json())["faults"]
            assert "inheritance_info" in fault["path"]
            assert words in fault["message"]

    refused(inheriting(table, "1" * 25), f"there is no job {'1' * 25}")
    refused(inheriting(table, origin, ["intersecton"]), 'did you mean "intersection"')
    unfinished = submit(guest, intersecting(table), held=True)
    guest.call("POST", f"/jobs/{unfinished}/stop")
    refused(inheriting(table, unfinished, ["reader"]), f"reader did not succeed in job {unfinished}")

    conf, dsl = inheriting(table, origin)
    conf["component_parameters"]["common"] = {"intersection": {"sync_intersect_ids": False}}
    refused((conf, dsl), "sync_intersect_ids was true and is now false")

    conf, dsl = inheriting(table, origin, ["intersection"])
    own(conf, "host")["reader"]["table"]["name"] = "another"
    refused((conf, dsl), f"reader has other parameters than in job {origin}: for host {HOST}, table.name was")

    conf, dsl = inheriting(table, origin)
    conf["role"]["host"] = [GUEST]
    refused((conf, dsl), "other members")

    def with_transform(*inherited):
        conf, dsl = inheriting(table, origin, inherited)
        source = {"data": {"data": ["reader.data"]}}
        dsl["components"]["transform"] = {"module": "DataTransform", "input": source, "output": {"data": ["data"]}}
        dsl["components"]["intersection"]["input"] = {"data": {"data": ["transform.data"]}}
        return conf, dsl

    refused(with_transform("transform"), f"job {origin} has no component transform")
    refused(with_transform("intersection"), "intersection has other inputs or outputs")
    conf, dsl = with_transform("intersection")
    longer = run(sites, (intersecting(table)[0], dsl))["job_id"]
    conf["job_parameters"]["common"]["inheritance_info"]["job_id"] = longer
    refused((conf, dsl), "intersection reads from transform, which would run again")

    remove_outputs(guest, origin)
    refused(inheriting(table, origin), f"the outputs of intersection in job {origin} have been removed")
    put_ids(guest, table, "ab")
    refused(inheriting(table, origin, ["reader"]), f"the table test.{table} has been replaced")
