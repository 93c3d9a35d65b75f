"""Three paired sites, whose rows have the means 1, 4 and 10."""

import io
from pathlib import Path

import numpy as np
import pytest

from tests.sites import paired, wait_for

PARTIES = (9999, 10000, 10001)
ROWS = ("a,1\n", "a,3\nb,5\n", "a,10\n")
OF_ALL, OF_TWO = 19 / 4, 3
DSL = {
    "components": {
        "reader": {"module": "Reader", "output": {"data": ["data"]}},
        "train": {"module": "FedAvg", "input": {"data": {"train_data": ["reader.data"]}}, "output": {"model": ["m"]}},
    }
}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    settings = {"plugin_folder": str(Path(__file__).parent / "models"), "peer_modules": "Drifting"}
    with paired(tmp_path_factory.mktemp("fedavg"), PARTIES, **settings) as servers:
        for server, rows in zip(servers, ROWS, strict=True):
            server.upload("own.rows", f"id,x\n{rows}")
        yield servers


def conf(last_host=None, job=None, **parameters):
    return {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": PARTIES[0]},
        "role": {"guest": PARTIES[:1], "host": PARTIES[1:]},
        "job_parameters": {"common": job or {}},
        "component_parameters": {
            "common": {
                "reader": {"table": {"namespace": "own", "name": "rows"}},
                "train": {"model": "Drifting", "num_rounds": 4, **parameters},
            },
            "role": {"host": {"1": {"train": {"config": last_host or {}}}}},
        },
    }


def fetch(server, path, **query):
    return server.http.get(f"{server.url}/api/v1{path}", params=query, timeout=60)


def weight(server, job_id):
    assert server.wait(job_id)["state"] == "success", server.job(job_id)["cause"]
    with np.load(io.BytesIO(fetch(server, f"/models/{job_id}/weights", format="npz").content)) as arrays:
        assert arrays.files == ["arr_0", "arr_1"]
        return pytest.approx(arrays["arr_0"][-1])


def dropped(job):
    return [(cause["party_id"], cause["code"]) for cause in job["dropped"]]


def test_arrays_go_with_a_model_through_reuse_export_removal_import_and_a_warm_start(sites):
    guest, same = sites[0], conf(keep_every=2, config={"size": 100_000})
    first = guest.submit(same, DSL)
    assert [weight(site, first) for site in sites] == [4 * OF_ALL] * 3
    assert "npz" in fetch(guest, f"/models/{first}/weights").text
    assert guest.get(f"/jobs/{first}/tasks/train/outputs/m")["model"]["layout"][0] == ["arr_0", "float32", [100_000]]

    second = guest.call("POST", "/jobs", json={"conf": same, "dsl": DSL, "reuse": True})["job_id"]
    assert weight(guest, second) == 4 * OF_ALL
    assert guest.job(second)["components"][1]["reused_from"] == first

    archive = fetch(guest, f"/models/{first}/archive").content
    wait_for(lambda: guest.call("POST", "/jobs/remove", json={"jobs": [first]}) and not guest.job(first), "the removal")
    wait_for(lambda: not list(guest.home.root.glob(f"models/{first}/**/*.npz")), "the files to go")
    guest.call("PUT", "/model-archive", data=archive)
    assert weight(guest, first) == 4 * OF_ALL

    warm = conf(num_rounds=1, config={"size": 100_000})
    loader = {"model_version": second, "component_name": "train", "step_index": 2}
    warm["component_parameters"]["common"]["load"] = loader
    train = DSL["components"]["train"]
    components = DSL["components"] | {"load": {"module": "ModelLoader", "output": {"model": ["m"]}}}
    components["train"] = train | {"input": train["input"] | {"model": ["load.m"]}}
    assert weight(guest, guest.submit(warm, {"components": components})) == 3 * OF_ALL


@pytest.mark.parametrize(
    ("parameters", "fault"),
    [
        ({"model": "Other"}, "name one of Drifting"),
        ({"min_sites": 4}, "more than the 3 parties"),
        ({"eta": 0.5}, "set strategy to fedadam"),
    ],
)
def test_a_mistake_is_refused_at_submit(sites, parameters, fault):
    reply = sites[0].http.post(f"{sites[0].url}/api/v1/jobs", json={"conf": conf(**parameters), "dsl": DSL}, timeout=60)
    assert not reply.ok
    assert fault in reply.text


def test_a_failing_host_is_dropped_only_if_enough_remain(sites):
    guest = sites[0]
    job_id = guest.submit(conf({"fail_in": 2}, min_sites=2), DSL)
    assert weight(guest, job_id) == OF_ALL + 3 * OF_TWO
    assert [dropped(site.wait(job_id)) for site in sites] == [[(10001, "module_error")]] * 3
    assert "on purpose" not in str(guest.job(job_id))
    job = guest.wait(guest.submit(conf({"fail_in": 2}, min_sites=3), DSL))
    assert (job["state"], job["cause"]["party_id"], job["dropped"]) == ("failed", 10001, [])


def test_training_outlives_a_killed_site_which_learns_the_outcome_on_its_return(sites, tmp_path):
    guest, host, lost = sites
    sign = tmp_path / "in round 3"
    job_id = guest.submit(conf({"hang_in": 3, "sign": str(sign)}, min_sites=2, dropout_seconds=1), DSL)
    wait_for(sign.exists, "the third round")
    lost.crash()
    assert [weight(guest, job_id), weight(host, job_id)] == [2 * OF_ALL + 2 * OF_TWO] * 2
    assert dropped(guest.job(job_id)) == [(10001, "unreachable")]
    job = lost.start().wait(job_id)
    assert (job["state"], dropped(job)) == ("success", [(10001, "unreachable")])
    assert "went on without this site" in fetch(lost, f"/models/{job_id}/weights", format="npz").text
    for site in sites:
        site.wait_until_idle()


def test_a_site_still_has_its_say_on_plug_ins_and_on_the_size_of_sums(sites):
    guest, host, _ = sites
    host.stop()
    host.variables |= {"FEDFLOW_MIN_CONTRIBUTORS": "3", "FEDFLOW_PEER_MODULES": "FedAvg"}
    host.start().wait_for_links()
    job_id = guest.submit(conf({"fail_in": 2}, min_sites=2), DSL)
    wait_for(lambda: "approval of party 10000" in (guest.job(job_id)["reason"] or ""), "the request for consent")
    host.grant("own.rows", 9999, modules=["Reader", "Drifting"])
    for job in (guest.wait(job_id), guest.wait(guest.submit(conf(secure_aggregation=False), DSL))):
        assert (job["state"], job["cause"]["code"], job["cause"]["party_id"]) == ("failed", "policy", 10000)
    assert dropped(guest.job(job_id)) == [(10001, "module_error")]
