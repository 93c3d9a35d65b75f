"""A guest and two hosts, each in its own network. The hosts have no route to each other, and one accepts nothing."""

import os
import random
import shutil

import pytest

from tests.networks.namespaces import Isolated, ip, join, namespace
from tests.sites import need, running

GUEST, HOST, HIDDEN = 9999, 10000, 10001


@pytest.fixture
def sites(tmp_path):
    need(os.geteuid() == 0 and shutil.which("ip"), "root and iproute2")
    with namespace() as middle, namespace() as left, namespace() as right:
        join("left", {middle: "192.0.2.1", left: "192.0.2.2"})
        join("right", {middle: "192.0.2.5", right: "192.0.2.6"})
        ip("-n", right, "route", "add", "192.0.2.1/32", "via", "192.0.2.5")
        assert ip("-n", left, "route", "get", "192.0.2.6", check=False).returncode
        assert ip("-n", right, "route", "get", "192.0.2.2", check=False).returncode
        guest = Isolated(tmp_path / "guest", GUEST, middle, "192.0.2.1:9370")
        hosts = (
            Isolated(tmp_path / "host", HOST, left, "192.0.2.2:9370"),
            Isolated(tmp_path / "hidden", HIDDEN, right, None),
        )
        for host in hosts:
            guest.trust(host.card)
            host.trust(guest.card)
        with running(guest, *hosts) as servers:
            for server in servers:
                server.wait_for_links()
            yield servers


def table(party):
    draw = random.Random(party)
    rows = [
        f"r{n},{draw.random():.3f},{draw.random():.3f}" + (f",{n % 2}" if party == GUEST else "") for n in range(30)
    ]
    return "\n".join(["id,a,b" + (",y" if party == GUEST else ""), *rows])


def hetero_lr():
    both = {"data": ["data"], "model": ["model"]}
    components = {
        "reader": {"module": "Reader", "output": {"data": ["data"]}},
        "transform": {"module": "DataTransform", "input": {"data": {"data": ["reader.data"]}}, "output": both},
        "match": {
            "module": "Intersection",
            "input": {"data": {"data": ["transform.data"]}},
            "output": {"data": ["data"]},
        },
        "train": {"module": "HeteroLR", "input": {"data": {"train_data": ["match.data"]}}, "output": both},
    }
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": GUEST},
        "role": {"guest": [GUEST], "host": [HOST, HIDDEN]},
        "component_parameters": {
            "common": {"reader": {"table": {"namespace": "test", "name": "rows"}}, "train": {"max_iter": 2}},
            "role": {"guest": {"0": {"transform": {"with_label": True}}}},
        },
    }
    return conf, {"components": components}


def crossed(site, peer, job_id, direction):
    """The tasks' messages in one direction of one link, as one end recorded them."""
    (ledger,) = [each for each in site.get("/ledger", job_id=job_id)["items"] if each["party_id"] == peer.party]
    entries = [entry for entry in ledger["entries"] if entry["component"] and entry["direction"] == direction]
    shared = ("component", "attempt", "kind", "sender", "receiver", "sealed", "messages", "bytes", "digest")
    return sorted(({name: entry[name] for name in shared} for entry in entries), key=repr)


def test_hetero_lr_runs_across_three_networks_and_the_ends_of_each_link_agree_on_what_crossed(sites):
    guest, *hosts = sites
    for site in sites:
        site.upload("test.rows", table(site.party), grant=False)
    for host in hosts:
        host.grant("test.rows", GUEST, modules=["DataTransform", "Intersection", "HeteroLR"])
    # The hosts seal with each other's keys as the guest passes them on, so this proves a running site's new one too.
    rotated = hosts[1].call("POST", "/site/rotate", json={})["card"]
    guest.call("POST", "/parties", json={"card": rotated, "replace": True})

    job_id = guest.submit(*hetero_lr())
    for site in sites:
        job = site.wait(job_id)
        assert job["state"] == "success", job["cause"]
    for host in hosts:
        for sender, receiver in ((guest, host), (host, guest)):
            sent = crossed(sender, receiver, job_id, "out")
            assert sent == crossed(receiver, sender, job_id, "in")
            assert {entry["sealed"] for entry in sent} == {False, True}
            assert all(e["sealed"] == (e["sender"]["role"] == e["receiver"]["role"]) for e in sent)
    assert all(site.get("/doctor")["healthy"] for site in sites)
