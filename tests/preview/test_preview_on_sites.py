"""The preview, the dry run and the policy, on three sites whose links are recorded."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from tests.sites import Server, probe_job, running, wait_for
from tests.wiretap import Wiretap

GUEST, CAREFUL, STRICT, ABSENT = 1, 2, 3, 4
POLICIES = {
    GUEST: {"slots": 4},
    CAREFUL: {"slots": 3, "max_peer_slots": 1, "max_peer_queued_jobs": 2, "min_intersection": 10},
    STRICT: {"slots": 4, "min_contributors": 3, "forbidden_messages": "Probe.pong"},
}
TRANSFORM, MATCH = {"transform": ("DataTransform", "data")}, {"match": ("Intersection", "data")}
SCALE = {"scale": ("FeatureScale", "data")}


def rows(start, stop):
    values = np.random.default_rng(start).normal(size=(stop - start, 2)).round(3)
    return "\n".join(["id,y,a,b", *(f"p{start + i},{i % 2},{a},{b}" for i, (a, b) in enumerate(values))])


def job(steps, hosts=(CAREFUL, STRICT), tables=None, own=None, **common):
    """A chain that starts at each party's `test.people`. `tables` and `own` are by party."""
    components = {"reader": {"module": "Reader", "output": {"data": ["data"]}}}
    for (name, (module, *ports)), earlier in zip(steps.items(), ["reader", *steps], strict=False):
        outputs = {"data": ["data"]} if module == "Intersection" else {"data": ["data"], "model": ["model"]}
        inputs = {port: [f"{earlier}.data"] for port in ports}
        components[name] = {"module": module, "input": {"data": inputs}, "output": outputs}

    def block(party):
        table = {"namespace": "test", "name": (tables or {}).get(party, "people")}
        return {"reader": {"table": table}, **(own or {}).get(party, {})}

    roles = {"guest": {"0": block(GUEST)}, "host": {str(index): block(host) for index, host in enumerate(hosts)}}
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": GUEST},
        "role": {"guest": [GUEST], "host": list(hosts)},
        "component_parameters": {"common": common, "role": roles},
    }
    return conf, {"components": components}


def horizontal(hosts):
    steps = {**TRANSFORM, "train": ("HomoLR", "train_data")}
    return job(steps, hosts, transform={"with_label": True}, train={"max_iter": 2})


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preview")
    sites = {party: Server(folder / str(party), party, **policy) for party, policy in POLICIES.items()}
    taps = {host: Wiretap(sites[host], sites[GUEST]) for host in (CAREFUL, STRICT)}
    sites[GUEST].trust({**Server(folder / "absent", ABSENT).card, "address": None})
    with running(*sites.values()):
        for party, site in sites.items():
            site.upload("test.people", rows(party, 40), grant=party != GUEST)
        wait_for(lambda: sum(peer["link"]["up"] for peer in sites[GUEST].get("/parties")["items"]) == 2, "the links")
        yield sites, taps
    for tap in taps.values():
        tap.close()


@pytest.fixture
def sites(network):
    return network[0]


def dry_run(sites, conf, dsl):
    return sites[GUEST].call("POST", "/jobs/dry-run", json={"conf": conf, "dsl": dsl})


def letters(network, job_id):
    """How many of each (component, kind, sender, receiver) reached their receiver's site."""
    arrived = {
        json.dumps(address)
        for tap in network[1].values()
        for party in tap.received
        for address, _ in tap.letters(party)
        if address[0] == job_id and address[4][1] == party
    }
    return Counter((a[1], a[5], a[3][1], a[4][1]) for a in map(json.loads, arrived))


def run_and_compare(network, conf, dsl):
    sites = network[0]
    before = dry_run(sites, conf, dsl)
    assert before["valid"], before
    job_id = sites[GUEST].submit(conf, dsl)
    for site in sites.values():
        assert (ended := site.wait(job_id))["state"] == "success", ended["cause"]
        assert site.get(f"/jobs/{job_id}/preview") == before["preview"]
    listed = {
        (m["component"], m["kind"], m["sender"]["party_id"], m["receiver"]["party_id"]): m
        for m in before["preview"]["messages"]
    }
    sent = letters(network, job_id)
    assert sent.keys() <= listed.keys()
    assert {key[:2] for key in sent} == {key[:2] for key in listed}
    for key, message in listed.items():
        assert message["times"] in (None, sent[key])
        assert message["sealed"] == (GUEST not in key[2:])
    return job_id, listed


def test_vertical_training_and_prediction_send_just_the_kinds_that_their_previews_list(network):
    steps = {**TRANSFORM, **MATCH, **SCALE, "train": ("HeteroLR", "train_data", "validate_data")}
    conf, dsl = job(steps, own={GUEST: {"transform": {"with_label": True}}}, train={"max_iter": 1})
    job_id, listed = run_and_compare(network, conf, dsl)
    assert listed["train", "scores", CAREFUL, GUEST]["times"] == 2

    conf["job_parameters"] = {"common": {"job_type": "predict", "model_version": job_id}}
    _, listed = run_and_compare(network, conf, None)
    assert {key[1] for key in listed if key[0] == "train"} == {"rows_offer", "rows_answer", "score_key", "scores"}


def test_horizontal_training_and_counting_send_just_the_kinds_that_their_previews_list(network):
    conf, dsl = horizontal((CAREFUL, STRICT))
    dsl["components"]["count"] = {"module": "Intersection", "input": {"data": {"data": ["reader.data"]}}}
    conf["component_parameters"]["common"]["count"] = {"cardinality_only": True, "sync_cardinality": True}
    run_and_compare(network, conf, dsl)


def test_a_dry_run_reports_every_partys_problems_at_once_and_stores_nothing(network, sites, tmp_path):
    sites[CAREFUL].upload("test.narrow", rows(0, 20), grant=False)
    sites[CAREFUL].grant("test.narrow", GUEST, columns=["a"])
    own = {CAREFUL: {"transform": {"with_label": True}}, STRICT: {"transform": {"label_name": "for-strict-only"}}}
    tables = {GUEST: "guests-own", CAREFUL: "narrow", STRICT: "ungranted"}
    conf, dsl = job({**TRANSFORM, **MATCH}, (CAREFUL, STRICT, ABSENT), tables, own, match={"sync_intersect_ids": False})
    for name, document in (("a_conf.json", conf), ("a_dsl.json", dsl)):
        (tmp_path / name).write_text(json.dumps(document))
    stored = [site.get("/jobs")["total"] for site in sites.values()]

    line = ["submit", "-c", tmp_path / "a_conf.json", "--dry-run", "--home", sites[GUEST].home.root]
    done = subprocess.run([sys.executable, "-m", "fedflow", *line], capture_output=True, text=True, check=False)

    assert done.returncode == 2, done.stderr
    for words in (
        "Problem at party 1, in reader: the table test.guests-own does not exist",
        "Problem at party 2, in match: min_intersection is 10, and with these parameters",
        "Fix: Set sync_intersect_ids to true.",
        'Problem at party 2, in transform: label_name names "y"',
        "Problem at party 3: party 1 may not use the table test.ungranted",
        "`fedflow table grant test.ungranted --party 1`",
        "Problem at party 4: it cannot be reached",
        "From host 2 to guest 1:",
        "The job has 5 problems.",
    ):
        assert words in done.stdout
    assert [site.get("/jobs")["total"] for site in sites.values()] == stored
    received = network[1][CAREFUL].everything(CAREFUL)
    assert b"narrow" in received
    assert not [secret for secret in (b"guests-own", b"ungranted", b"for-strict-only") if secret in received]


def test_without_a_grant_a_missing_table_and_a_forbidden_one_get_the_same_answer(sites):
    def ask():
        own = {CAREFUL: {"transform": {"with_label": True, "label_name": "nothing"}}}
        return dry_run(sites, *job(TRANSFORM, (CAREFUL,), {CAREFUL: "secret"}, own))

    missing = ask()
    sites[CAREFUL].upload("test.secret", rows(0, 20), grant=False)
    assert ask() == missing
    assert len(missing["problems"]) == 1
    sites[CAREFUL].grant("test.secret", GUEST)
    assert ['names "nothing"' in problem["message"] for problem in ask()["problems"]] == [True]


def test_a_listed_column_is_a_problem_only_if_no_party_has_it(sites):
    sites[CAREFUL].upload("test.other", "id,c\np1,1\n")
    own = {GUEST: {"transform": {"with_label": True, "label_name": "Y"}}}
    conf, dsl = job({**TRANSFORM, **SCALE}, (CAREFUL,), {CAREFUL: "other"}, own, scale={"scale_names": ["a", "c", "d"]})
    found = [(p["party_id"], p["message"].partition(",")[0]) for p in dry_run(sites, conf, dsl)["problems"]]
    assert found == [(GUEST, 'scale_names names "d"'), (CAREFUL, 'scale_names names "d"')]


@pytest.mark.parametrize(
    ("rule", "party", "documents"),
    [
        ("min_contributors", STRICT, horizontal((STRICT,))),
        ("forbidden_messages", STRICT, probe_job(GUEST, (STRICT,), rounds=1)),
        ("min_intersection", CAREFUL, job(MATCH, (CAREFUL,), match={"cardinality_only": True})),
    ],
)
def test_a_job_against_a_sites_policy_is_named_in_the_dry_run_and_refused(network, sites, rule, party, documents):
    (problem,) = dry_run(sites, *documents)["problems"]
    assert (problem["party_id"], problem["message"].split()[0]) == (party, rule)
    job_id = sites[GUEST].submit(*documents)
    cause = sites[GUEST].wait(job_id)["cause"]
    assert (cause["code"], cause["party_id"]) == ("policy", party)
    assert rule in sites[party].wait(job_id)["cause"]["message"]
    assert not letters(network, job_id)


def test_a_host_does_not_answer_a_guest_with_fewer_ids_than_its_minimum(network, sites):
    sites[GUEST].upload("test.few", rows(5, 14), grant=False)
    documents = job(MATCH, (CAREFUL,), {GUEST: "few"})
    assert "min_intersection is 10" in dry_run(sites, *documents)["warnings"][0]["message"]
    job_id = sites[GUEST].submit(*documents)
    assert sites[GUEST].wait(job_id)["cause"]["code"] == "policy"
    kinds = {key[1] for key in letters(network, job_id)}
    assert "guest_ids" in kinds
    assert "tags" not in kinds


def test_a_peer_is_held_to_its_slots_and_its_queue_while_the_sites_own_jobs_run(sites):
    guest, host = sites[GUEST], sites[CAREFUL]
    large = guest.submit(*probe_job(GUEST, (CAREFUL,), job={"task_cores": 2}, seconds=300))
    host.wait_until_working(large)
    assert host.get("/site")["free_slots"] == 2
    small = probe_job(GUEST, (CAREFUL,))
    waiting = [guest.submit(*small) for _ in range(2)]
    for site in (guest, host):
        wait_for(lambda site=site: "max_peer_slots" in (site.job(waiting[1]).get("reason") or ""), "the reason")
    assert guest.get("/site")["free_slots"] == 2

    assert "max_peer_queued_jobs is 2" in dry_run(sites, *small)["problems"][0]["message"]
    assert guest.wait(guest.submit(*small))["cause"]["code"] == "policy"
    assert host.wait(host.submit(*probe_job(CAREFUL, (), job={"task_cores": 2})))["state"] == "success"

    guest.call("POST", f"/jobs/{large}/stop", json={"force": True})
    assert [guest.wait(job_id)["state"] for job_id in waiting] == ["success", "success"]
