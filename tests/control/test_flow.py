"""Conditions, jobs that follow jobs, waiting for tables and `on_success`, on two real sites."""

import pytest

from tests.control.driving import (
    GUEST,
    HOST,
    by_component,
    example,
    finish,
    ids_of,
    intersecting,
    own,
    put_ids,
    refusal,
    rerun,
    restart,
    run,
    submit,
    upload_examples,
    wait_for_reason,
)
from tests.sites import paired, probe_job, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("flow"), slots=2, extra_modules=True) as (guest, host):
        upload_examples(guest, host)
        put_ids(guest, "people", "abcd")
        put_ids(host, "people", "bcde")
        yield guest, host


@pytest.fixture(scope="module")
def intersected(sites):
    return run(sites, intersecting("people"))["job_id"]


def branching(rounds):
    """`probe_1`, and `probe_2` behind it, run if `probe_0` made three rounds. `other` runs if it made fewer."""
    conf, dsl = probe_job(length=3)
    conf["component_parameters"]["common"]["probe_0"] = {"rounds": rounds}
    dsl["components"]["probe_1"]["when"] = "probe_0.rounds >= 3"
    dsl["components"]["other"] = {"module": "Probe", "when": "probe_0.rounds < 3"}
    return conf, dsl


def reading(job_id, **more):
    conf, dsl = intersecting({"job_id": job_id, "component_name": "intersection", **more})
    del dsl["components"]["intersection"]
    return conf, dsl


def saving(name):
    return {"save": [{"output": "intersection.data", "namespace": "test", "name": name}]}


def training(**on_success):
    conf, dsl = example("homo_lr", on_success=on_success)
    conf["component_parameters"]["common"]["lr"]["max_iter"] = 3
    return conf, dsl


def predicting(version):
    conf, _ = example("homo_lr", job_type="predict", model_version=version)
    del conf["component_parameters"]["common"]
    return conf, None


def tags(site):
    return {tag["name"]: tag["job_id"] for tag in site.get("/model-tags")["items"]}


def test_a_false_condition_skips_its_branch_at_both_sites_and_a_rerun_judges_it_again(sites):
    def states():
        found = [{task["component"]: task["state"] for task in site.tasks(job_id)} for site in sites]
        assert found[0] == found[1] == by_component(sites[1].job(job_id), "state")
        return found[0]

    job_id = run(sites, branching(rounds=2))["job_id"]
    assert states() == {"probe_0": "success", "probe_1": "skipped", "probe_2": "skipped", "other": "success"}
    assert not any(site.task_log(job_id, "probe_2") for site in sites)
    rerun(sites, job_id, parameters={"probe_0.rounds": 3})
    assert states() == {"probe_0": "success", "probe_1": "success", "probe_2": "success", "other": "skipped"}


def test_a_condition_on_a_metric_with_no_value_fails_the_job(sites):
    cause = run(sites, branching(rounds=0), "failed")["cause"]
    assert (cause["code"], cause["message"]) == ("unmeasured", "probe_0 did not report probe_0.rounds")


def test_jobs_that_follow_a_failure_are_canceled_in_a_chain_and_can_be_rerun(sites):
    guest, host = sites
    first = submit(guest, probe_job(fail_attempts=1), held=True, name="first")
    second = submit(guest, probe_job(), after="first")
    third = submit(guest, probe_job(), after=second)
    assert guest.job(second)["reason"] == f"waiting for job {first} to succeed"
    guest.call("POST", "/jobs/first/resume")
    assert f"job {first}, which ended as failed" in finish([guest], second, "canceled")["cause"]["message"]
    assert finish([guest], third, "canceled")["cause"]["code"] == "after_failed"
    assert not host.job(second)
    assert run([guest], probe_job(), "canceled", after="first")["cause"]["code"] == "after_failed"

    guest.call("POST", "/jobs/first/rerun")
    assert rerun(sites, second)["started_at"] >= guest.job(first)["ended_at"]


def test_following_an_unknown_job_is_refused(sites):
    conf, dsl = probe_job()
    assert "nonesuch" in refusal(sites[0], "/jobs", conf=conf, dsl=dsl, after="nonesuch")[1]


@pytest.mark.parametrize("more", [{}, {"data_name": "data"}])
def test_each_party_reads_its_own_share_of_an_earlier_jobs_output(sites, intersected, more):
    job_id = run(sites, reading(intersected, **more))["job_id"]
    for site in sites:
        rows = site.get(f"/jobs/{job_id}/tasks/reader/outputs/data")["rows"]
        assert [(row[0], int(row[1])) for row in sorted(rows)] == [(id_, site.party) for id_ in "bcd"]


@pytest.mark.parametrize("more", [{"data_name": "other"}, {"component_name": "other"}, {"job_id": "1" * 25}])
def test_reading_an_output_that_does_not_exist_fails_with_its_name(sites, intersected, more):
    cause = run(sites[:1], reading(**{"job_id": intersected, **more}), "failed")["cause"]
    assert cause["code"] == "table_missing"
    assert all(value in cause["message"] for value in more.values())


def test_another_initiator_cannot_have_a_jobs_output_read(sites, intersected):
    guest, host = sites
    conf, dsl = reading(intersected)
    conf["initiator"] = {"role": "host", "party_id": HOST}
    own(conf, "host")["reader"] = {"table": {"namespace": "test", "name": "people"}}
    cause = run((host, guest), (conf, dsl), "failed")["cause"]
    assert (cause["code"], cause["party_id"]) == ("table_missing", GUEST)


def test_a_job_that_waits_for_another_initiators_output_does_not_keep_it_from_removal(sites):
    guest, host = sites
    kept = run(sites, intersecting("people"))["job_id"]
    conf, dsl = reading(kept)
    conf["initiator"] = {"role": "host", "party_id": HOST}
    conf["job_parameters"]["common"]["wait_for_tables"] = True
    own(conf, "host")["reader"] = {"table": {"namespace": "test", "name": "people"}}
    waiting = submit(host, (conf, dsl))
    wait_for_reason(guest, waiting, kept)
    (verdict,) = guest.call("POST", "/jobs/remove", json={"jobs": [kept]})["items"]
    host.call("POST", f"/jobs/{waiting}/stop")
    assert verdict["done"], verdict["message"]


def test_a_damaged_output_fails_the_job_that_was_to_read_it_and_no_other(sites):
    guest, _ = sites
    first = run(sites, intersecting("people"))["job_id"]
    gate = submit(guest, probe_job(), held=True)
    second = submit(guest, reading(first), after=gate)
    (output,) = [path for path in guest.home.root.rglob("*.parquet") if {first, "intersection"} <= set(path.parts)]
    output.write_bytes(b"not a table")
    guest.call("POST", f"/jobs/{gate}/resume")
    assert "its file is damaged" in finish([guest], second, "failed")["cause"]["message"]
    run(sites, probe_job())


def test_a_job_reads_the_output_of_the_one_that_it_follows(sites):
    guest, _ = sites
    first = submit(guest, intersecting("people"), held=True)
    second = submit(guest, reading(first), after=first)
    assert run([guest], reading(first), "failed")["cause"]["code"] == "table_missing"
    guest.call("POST", f"/jobs/{first}/resume")
    finish(sites, second)
    assert [ids_of(site, second, "reader") for site in sites] == ["bcd", "bcd"]


def test_a_peer_that_has_yet_to_hear_of_an_outputs_success_waits_for_it(sites):
    guest, host = sites
    put_ids(host, "slow", "abc")
    first = submit(guest, intersecting("slow", wait_for_tables=True))
    wait_for(lambda: host.job(first), "the host to hear of it")
    conf, dsl = reading(first)
    own(conf, "guest")["reader"] = {"table": {"namespace": "test", "name": "people"}}
    second = submit(guest, (conf, dsl))
    wait_for_reason(host, second, first)
    put_ids(guest, "slow", "bc")
    finish(sites, second)
    assert ids_of(host, second, "reader") == "bc"


def test_a_job_reads_the_table_that_its_predecessor_saved_and_not_the_one_before(sites):
    guest, host = sites
    put_ids(guest, "monthly", "e", grant=False)
    put_ids(host, "monthly", "abcde")
    first = submit(guest, intersecting("people", on_success=saving("monthly")), held=True)
    second = submit(guest, intersecting("monthly"), after=first)
    guest.call("POST", f"/jobs/{first}/resume")
    assert finish(sites, first)["remarks"] == ["Saved intersection.data as the table test.monthly."]
    finish(sites, second)
    assert ids_of(guest, second) == "bcd"
    assert host.get("/tables/test/monthly")["rows"] == 5


def test_a_job_cannot_put_its_rows_under_a_name_that_a_peer_may_read(sites):
    put_ids(sites[0], "shared", "e")
    (remark,) = run(sites, intersecting("people", on_success=saving("shared")))["remarks"]
    assert "not saved: another party has a grant" in remark
    assert sites[0].get("/tables/test/shared")["rows"] == 1


def test_a_job_that_fails_saves_nothing(sites):
    conf, dsl = intersecting("people", on_success=saving("unsaved"))
    dsl["components"]["probe"] = {"module": "Probe", "input": {"data": {"data": ["intersection.data"]}}}
    own(conf, "host")["probe"] = {"fail_attempts": 1}
    assert run(sites, (conf, dsl), "failed")["remarks"] == []
    assert "unsaved" not in [table["name"] for table in sites[0].get("/tables")["items"]]


def test_a_tag_moves_only_if_its_condition_holds_and_a_predict_job_can_name_it(sites):
    guest, host = sites
    good = run(sites, training(model_tag={"name": "champion", "when": "evaluation.auc > 0.5"}))["job_id"]
    (remark,) = run(sites, training(model_tag={"name": "champion", "when": "evaluation.auc > 1"}))["remarks"]
    assert remark.startswith("The model tag champion was not moved: evaluation.auc > 1 is false, at 0.")
    assert (tags(guest)["champion"], tags(host)) == (good, {})

    predicted = run(sites, predicting("champion"))
    assert predicted["model_version"] == good
    assert guest.get(f"/jobs/{predicted['job_id']}/tasks/lr/outputs/data")["total"] == 200
    assert "champion" not in str([host.get(f"/jobs/{job_id}/conf") for job_id in (good, predicted["job_id"])])
    assert "used by the model tag champion" in refusal(guest, f"/jobs/{good}/rerun", component="lr")[1]

    guest.call("DELETE", "/model-tags/champion")
    rerun(sites, good, parameters={"scale.method": "min_max_scale"})
    again = rerun(sites, predicted["job_id"], component="lr")
    assert by_component(again, "attempt")["scale"] == 1, "the new weights must not meet the old scaling"


def test_nothing_is_saved_or_tagged_from_a_skipped_branch(sites):
    conf, dsl = training(model_tag="unearned", save=[{"output": "lr.data", "namespace": "test", "name": "scores"}])
    conf["component_parameters"]["common"]["gate"] = {"rounds": 1}
    dsl["components"]["gate"] = {"module": "Probe"}
    dsl["components"]["transform"]["when"] = "gate.rounds > 1"
    assert run(sites, (conf, dsl))["remarks"] == [
        "The table test.scores was not saved: lr.data was not written.",
        "The model tag unearned was not moved: transform was skipped.",
    ]
    assert "unearned" not in tags(sites[0])


def test_jobs_wait_for_a_table_at_either_party_across_a_restart_and_the_wait_does_not_count(sites):
    guest, host = sites
    timeout = 600
    put_ids(guest, "host_is_late", "abc")
    put_ids(host, "guest_is_late", "abc")
    host.grant("test.host_is_late", GUEST, columns=["party"])
    late = {"host_is_late": host, "guest_is_late": guest}
    jobs = {name: submit(guest, intersecting(name, wait_for_tables=True, timeout=timeout)) for name in late}
    follower = submit(guest, reading(jobs["host_is_late"]), after=jobs["host_is_late"])
    wait_for_reason(guest, jobs["host_is_late"], f"the table test.host_is_late at party {HOST}")
    wait_for_reason(host, jobs["host_is_late"], "the table test.host_is_late")
    wait_for_reason(guest, jobs["guest_is_late"], "the table test.guest_is_late")
    wait_for_reason(host, jobs["guest_is_late"], "a table at another party")

    for site in sites:
        site.variables["FEDFLOW_MODULE_CLOCK_SHIFT"] = str(2 * timeout)
    restart(guest, host)
    run(sites, probe_job(job={"task_cores": 2}))  # they hold neither a slot nor the head of the queue
    assert all(site.job(job_id)["elapsed_seconds"] > timeout for site in sites for job_id in jobs.values())
    for name, site in late.items():
        put_ids(site, name, "bc")
        finish(sites, jobs[name])
        assert ids_of(host, jobs[name]) == "bc"
    finish(sites, follower)
