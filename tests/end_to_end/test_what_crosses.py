"""Train across three real sites, then search each home, and all that each received, for the others' data."""

import hashlib
import struct

import numpy as np
import pyarrow.parquet as pq
import pytest

from fedflow.runtime import wire
from fedflow.spec.causes import TaskError
from tests.sites import Server, running
from tests.wiretap import Wiretap

GUEST, HOSTS, SHARED_ROWS, OWN_ROWS = 1, (2, 3), 60, 15


class Data:
    """One party's rows. The shared ids come first, and are in the order that an intersection gives them."""

    def __init__(self, party, table, labelled):
        random = np.random.default_rng([party, len(table)])
        self.private_ids = [f"only-{party}-{table}-{index:03d}" for index in range(OWN_ROWS)]
        shared = [
            f"both-{index:03d}" if table == "vertical" else f"p{party}-{index:03d}" for index in range(SHARED_ROWS)
        ]
        self.ids = shared + self.private_ids
        self.features = random.normal(size=(len(self.ids), 2)).round(11)
        self.labels = (self.features[:, 0] + random.normal(size=len(self.ids)) > 0).astype(int) if labelled else None

    def csv(self):
        labels = [""] * len(self.ids) if self.labels is None else [f"{label}," for label in self.labels]
        rows = (f"{i},{y}{a!r},{b!r}" for i, y, (a, b) in zip(self.ids, labels, self.features.tolist(), strict=True))
        return "\n".join(["id,a,b" if self.labels is None else "id,y,a,b", *rows])

    def traces(self):
        for text in self.private_ids:
            digest = hashlib.sha256(text.encode())
            yield from (text.encode(), digest.digest(), digest.hexdigest().encode())
        for value in self.features.ravel().tolist():
            yield from (struct.pack("<d", value), repr(abs(value)).encode())
        if self.labels is not None:
            for labels in (self.labels[:40], 2 * self.labels[:40] - 1):
                yield from (labels.astype(kind).tobytes() for kind in ("i1", "<i4", "<i8", "<f4", "<f8"))
                yield from (separator.join(map(str, labels)).encode() for separator in (",", ", "))


def job(table, steps):
    components = {"reader": {"module": "Reader", "output": {"data": ["data"]}}}
    for (name, (module, port)), earlier in zip(steps.items(), ["reader", *steps], strict=False):
        outputs = {"data": ["data"]} if module == "Intersection" else {"data": ["data"], "model": ["model"]}
        components[name] = {"module": module, "input": {"data": {port: [f"{earlier}.data"]}}, "output": outputs}
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": GUEST},
        "role": {"guest": [GUEST], "host": list(HOSTS), "arbiter": [HOSTS[0]]},
        "component_parameters": {
            "common": {
                "reader": {"table": {"namespace": "test", "name": table}},
                "transform": {"with_label": table == "horizontal"},
                "train": {"max_iter": 3},
            },
            "role": {"guest": {"0": {"transform": {"with_label": True}}}},
        },
    }
    return conf, {"components": components}


def everything_in(home):
    """Every file's bytes; Parquet also decoded, since compression would hide values from a search."""
    found = []
    for path in (path for path in home.root.rglob("*") if path.is_file()):
        found.append(path.read_bytes())
        if path.suffix == ".parquet":
            found += [repr(column).encode() for column in pq.ParquetFile(path).read().to_pydict().values()]
    return b"".join(found)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    sites = {party: Server(folder / str(party), party) for party in (GUEST, *HOSTS)}
    taps = {host: Wiretap(sites[host], sites[GUEST]) for host in HOSTS}
    data = {p: [Data(p, "vertical", p == GUEST), Data(p, "horizontal", True)] for p in sites}
    transform = {"transform": ("DataTransform", "data")}
    jobs = [
        job("vertical", {**transform, "match": ("Intersection", "data"), "train": ("HeteroLR", "train_data")}),
        job("horizontal", {**transform, "train": ("HomoLR", "train_data")}),
    ]
    with running(*sites.values()):
        for party, site in sites.items():
            site.upload("test.vertical", data[party][0].csv())
            site.upload("test.horizontal", data[party][1].csv())
        for conf, dsl in jobs:
            job_id = sites[GUEST].submit(conf, dsl)
            for site in sites.values():
                ended = site.wait(job_id)
                assert ended["state"] == "success", ended["cause"]
    for tap in taps.values():
        tap.close()
    return sites, taps, data


def found_in(data, traces):
    """Those that occur. A search for each would be slow, so they are first sifted by their first eight bytes."""
    traces = list(traces)
    windows = np.sort(np.ndarray(len(data) - 7, "<u8", data, strides=(1,)))
    starts = np.array([int.from_bytes(trace[:8], "little") for trace in traces], np.uint64)
    likely = windows[np.minimum(np.searchsorted(windows, starts), len(windows) - 1)] == starts
    return [trace for trace, hit in zip(traces, likely, strict=True) if (hit or len(trace) < 8) and trace in data]


@pytest.mark.parametrize("party", [GUEST, *HOSTS])
def test_no_site_holds_or_receives_another_partys_ids_features_or_labels(trained, party):
    sites, taps, data = trained
    home = everything_in(sites[party].home)
    received = b"".join(tap.everything(party) for tap in taps.values() if party in tap.received)
    assert len(received) > 10_000
    for own in data[party]:  # the search does find what is there
        assert len(found_in(home, own.traces())) > own.features.size
    for other in data.keys() - {party}:
        assert not found_in(home + received, [trace for table in data[other] for trace in table.traces()])


def test_the_coordinator_relays_between_hosts_and_cannot_read_it(trained):
    _, taps, _ = trained
    letters = list(taps[HOSTS[0]].letters(GUEST))
    relayed = [body for address, body in letters if address[4] == ["host", HOSTS[1]]]
    direct = [body for address, body in letters if address[4] == ["guest", GUEST]]
    assert relayed
    assert direct
    for body in direct:
        wire.decode(body)
    for body in relayed:
        with pytest.raises(TaskError):
            wire.decode(body)
        assert b'"root"' not in body
