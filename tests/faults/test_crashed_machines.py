"""Kill every process of a site at once, in the middle of training or of an upload."""

import json
import os
import shutil
import socket
from contextlib import contextmanager

import numpy as np
import pytest

from fedflow.runtime import wire
from tests.proxy import Proxy
from tests.sites import Server, running, wait_for

EPOCHS = 25


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    guest, host = (Server(folder / str(party), party, checkpoint_seconds=0) for party in (9999, 10000))
    link = Proxy(guest, host)
    host.trust({**guest.card, "address": None})
    with running(guest, host) as servers:
        for site in servers:
            rows = np.random.default_rng(site.party).normal(size=(40, 3))
            lines = (f"r{index:02d},{int(a + noise > 0)},{a},{b}" for index, (a, b, noise) in enumerate(rows))
            site.upload("test.rows", "\n".join(["id,y,a,b", *lines]))
        yield servers, link
    link.close()


@pytest.fixture
def sites(network):
    return network[0]


def training_job(module):
    def component(module, port, source):
        outputs = {"data": ["data"], "model": ["model"]}
        return {"module": module, "input": {"data": {port: [f"{source}.data"]}}, "output": outputs}

    train = {"max_iter": EPOCHS, "tol": 0, "optimizer": "adam", "init_param": {"random_seed": 7}}
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": 9999},
        "role": {"guest": [9999], "host": [10000], "arbiter": [10000]},
        "component_parameters": {
            "common": {
                "reader": {"table": {"namespace": "test", "name": "rows"}},
                "transform": {"with_label": module == "HomoLR"},
                "train": train,
            },
            "role": {"guest": {"0": {"transform": {"with_label": True}}}},
        },
    }
    components = {
        "reader": {"module": "Reader", "output": {"data": ["data"]}},
        "transform": component("DataTransform", "data", "reader"),
        "train": component(module, "train_data", "transform"),
    }
    return conf, {"components": components}


def result(sites, job_id):
    """Each site's model, and the loss curve that the guest shows."""
    task, models = f"/jobs/{job_id}/tasks/train", []
    for site, role in zip(sites, ("guest", "host"), strict=True):
        job = site.wait(job_id)
        assert job["state"] == "success", job["cause"]
        models.append(site.get(f"{task}/outputs/model", role=role)["model"])
    (curve,) = (shown for shown in sites[0].get(f"{task}/metrics")["results"] if shown["name"] == "loss")
    assert curve["x"] == list(range(EPOCHS))
    return models, curve["series"]["loss"]


def checkpoints(site, job_id):
    return {int(path.stem): path for path in site.home.job(job_id).glob("*/*/train/*/checkpoints/*.checkpoint")}


def lose_run_folder(site):
    shutil.rmtree(site.home.run)


def change_boot_marker(site):
    marker = site.home.run / "boot"
    marker.write_text(f"an-earlier-boot {marker.read_text().split()[1]}\n")


def negate_losses(checkpoint):
    """An epoch that is computed again gives the same loss, so only a mark can tell it from one that was kept."""
    state = wire.decode(bytearray(checkpoint.read_bytes()))
    (fit,) = json.loads(bytes(state["fits"]))
    fit["points"] = [point | {"value": -point["value"]} for point in fit["points"]]
    checkpoint.write_bytes(b"".join(wire.encode(state | {"fits": json.dumps([fit]).encode()})))


@pytest.mark.parametrize(
    ("module", "victim", "reboot"),
    [("HeteroLR", 0, lose_run_folder), ("HomoLR", 1, change_boot_marker)],
)
def test_training_resumes_from_the_last_common_checkpoint_and_repeats_no_saved_epoch(network, module, victim, reboot):
    sites, link = network
    guest, site = sites[0], sites[victim]
    expected_models, expected_losses = result(sites, guest.submit(*training_job(module)))

    link.delay = 0.06
    job_id = guest.submit(*training_job(module))
    wait_for(lambda: max(checkpoints(site, job_id), default=0) >= 4, "some checkpoints")
    site.crash()
    link.delay = 0
    reboot(site)
    held = checkpoints(site, job_id)
    held.pop(max(held)).unlink()  # as if it had died just before saving what the other site has saved
    common = max(held)
    negate_losses(checkpoints(guest, job_id)[common])
    site.start()

    models, losses = result(sites, job_id)
    assert models == expected_models
    assert losses == [-loss for loss in expected_losses[:common]] + expected_losses[common:]
    for member in sites:
        assert f"resuming from the checkpoint at step {common}\n" in member.task_log(job_id, "train", 1)
        assert len(member.attempts(job_id, "transform")) == 1


@contextmanager
def half_an_upload(site, name):
    """Gives the file that is being written."""
    body = b"id,x\n" + b"".join(b"r%d,1\n" % index for index in range(300_000))
    head = (
        f"PUT /api/v1/tables/test/{name}?drop=true HTTP/1.1\r\nHost: {site.url.removeprefix('http://')}\r\n"
        f"Authorization: {site.http.headers['Authorization']}\r\nContent-Length: {2 * len(body)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2]))) as connection:
        connection.sendall(head.encode() + body)
        yield wait_for(lambda: [path for path in site.home.uploads.glob(".*") if path.stat().st_size], "the rows")[0]


def test_an_upload_whose_client_dies_leaves_no_table_and_no_file(sites):
    site = sites[0]
    files = set(site.home.uploads.iterdir())
    with half_an_upload(site, "new"):
        pass
    wait_for(lambda: set(site.home.uploads.iterdir()) == files, "the file to go")
    assert [table["name"] for table in site.get("/tables")["items"]] == ["rows"]


def test_an_upload_whose_server_dies_leaves_the_older_table_and_no_file(sites):
    site = sites[0]
    tables, files = site.get("/tables"), set(site.home.uploads.iterdir())
    with half_an_upload(site, "rows") as partial:
        site.crash()
    os.utime(partial, (0, 0))  # the newest files are left to a later sweep
    site.start()
    wait_for(lambda: set(site.home.uploads.iterdir()) == files, "the file to go")
    assert site.get("/tables") == tables
