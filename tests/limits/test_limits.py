"""Past each limit the refusal is clear, and costs the server little memory."""

import json
import re
from pathlib import Path

import pytest

from fedflow.components import catalog
from fedflow.spec import frames, limits
from fedflow.spec.errors import Invalid
from fedflow.spec.plan import Plan
from fedflow.spec.planning import plan_job
from fedflow.store import settings
from tests.sites import need, probe_job, standalone

MOST_GROWTH_MB = 100


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("limits"), max_upload_mb=1) as server:
        yield server


def memory(site, field):
    status = Path(f"/proc/{site.api_processes()[1].pid}/status")
    need(status.exists(), "Linux's /proc")
    return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) / 1024


def job(hosts=1, length=1, common=None, **parameters):
    conf, dsl = probe_job(hosts=range(hosts), length=length, **parameters)
    conf["component_parameters"]["common"] |= common or {}
    return {"conf": conf, "dsl": dsl}


def planned(conf, dsl):
    return plan_job(conf, dsl, modules=catalog.installed(), local_party=None, peers=(), seed=0).plan


BODIES = {
    "8 MB": lambda: (b" " * 2**20 for _ in range(12)),
    "100,000 values": lambda: '{"conf": [' + "{}," * 2_500_000 + "{}]}",
    "64 levels": lambda: '{"conf": ' + "[" * 65 + "]" * 65 + "}",
    "1,000 characters": lambda: json.dumps({"conf": {"k" * 4_000_000: [float("nan")] * 90_000}}),
    "after 100 faults": lambda: json.dumps(job(hosts=99, **{f"key_{n}": 1 for n in range(2500)})),
    "after 2,000 notes": lambda: json.dumps(job(length=400, common={f"probe_x{n}": 1 for n in range(80_000)})),
    "500 components": lambda: json.dumps(job(length=501)),
    "100 parties, not 90,000": lambda: json.dumps(job(hosts=90_000)),
    "100 parties, not 101": lambda: json.dumps(job(hosts=100)),
    "5,000 tasks": lambda: json.dumps(job(hosts=99, length=51)),
    "8 MB and": lambda: json.dumps(job(hosts=99, unknown="x" * 4_000_000)),
    "300,000 values": lambda: json.dumps(job(hosts=99, unknown={str(n): {} for n in range(4000)})),
    "is not valid": lambda: json.dumps({str(n): 1 for n in range(99_000)}),
}


@pytest.mark.parametrize("words", BODIES)
def test_a_request_past_a_limit_is_refused_in_little_memory(site, words):
    site.call("POST", "/jobs/check", json=job())
    before = memory(site, "VmHWM")
    reply = site.http.post(f"{site.url}/api/v1/jobs", data=BODIES[words]())
    assert reply.status_code in (400, 413) and words in reply.text, reply.text[:500]
    assert len(reply.content) < 50_000
    assert memory(site, "VmHWM") - before < MOST_GROWTH_MB
    assert site.get("/jobs")["total"] == 0


def test_an_upload_past_the_limit_is_refused_however_it_is_sent(site):
    rows = b"id,x\n" + b"".join(b"%d,1\n" % n for n in range(200_000))
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n' + rows + b"\r\n--b--\r\n"
    fate = {"params": {"namespace": "a", "name": "b"}, "headers": {"Content-Type": "multipart/form-data; boundary=b"}}
    for chunked in (False, True):
        own = site.http.put(f"{site.url}/api/v1/tables/a/b", data=iter([rows]) if chunked else rows)
        assert own.status_code == 413 and "max_upload_mb" in own.text
        reply = site.http.post(f"{site.url}/v1/data/upload", data=iter([form]) if chunked else form, **fate)
        assert "max_upload_mb" in reply.json()["retmsg"]
    assert list(site.home.uploads.iterdir()) == []
    assert site.upload("a.b", rows[: rows.rindex(b"\n", 0, 2**20)].decode())["rows"] > 100_000


def test_the_api_reads_and_writes_tables_without_pandas(site):
    site.upload("a.small", "id,x\na,1\n")
    site.get("/tables/a/small/rows")
    loaded = [region.path for region in site.api_processes()[1].memory_maps()]
    assert any("/pyarrow/" in path for path in loaded) and not any("/pandas/" in path for path in loaded)


def test_a_job_at_the_limits_is_planned():
    assert len(planned(**job(hosts=9, length=limits.MAX_COMPONENTS)).components) == limits.MAX_COMPONENTS
    assert len(planned(**job(hosts=limits.MAX_PARTIES - 1)).parties) == limits.MAX_PARTIES


def test_a_peers_plan_obeys_the_same_limits():
    plan = planned(**job()).model_dump(mode="json")
    (component,) = plan["components"]

    def with_parameters(value):
        return {"components": [component | {"parts": [component["parts"][0] | {"parameters": {"a": value}}]}]}

    for change, words in (
        ({"components": [component | {"name": f"c{n}"} for n in range(501)]}, "500 components"),
        ({"members": [*plan["members"], *(["host", n] for n in range(1, 100))]}, "100 parties"),
        ({"members": plan["members"] * 2}, "repeated"),
        (with_parameters("x" * 2**23), "8 MB"),
        (with_parameters([0] * 300_001), "300,000 values"),
        (with_parameters(json.loads("[" * 40 + "]" * 40)), "32 levels"),
    ):
        with pytest.raises(ValueError, match=words):
            Plan.model_validate(plan | change)


def test_a_frame_past_a_limit_is_refused():
    with pytest.raises(frames.FrameError, match="bytes"):
        frames.sizes(frames.PREFIX.pack(limits.MAX_HEADER_BYTES + 1, 0))
    for value, words in (("[" + "0," * limits.MAX_HEADER_VALUES + "0]", "values"), ("[" * 257 + "]" * 257, "levels")):
        with pytest.raises(frames.FrameError, match=words):
            frames.parse(f'{{"op": "report", "a": {value}}}'.encode())


@pytest.mark.parametrize("pattern", ["(?:|){40}(?!)", "(?:|)" * 40 + "(?!)"])
def test_checking_a_pattern_cannot_hang(site, pattern):
    body = job()
    body["dsl"]["components"]["probe_0"]["retry_on_log"] = pattern
    site.call("POST", "/jobs/check", json=body)


def test_an_unknown_nested_key_is_compared_with_its_own_siblings(site):
    reply = site.http.post(f"{site.url}/api/v1/sweeps", json=job() | {"sweep": {"paramters": {}}})
    fault = {"path": "sweep.paramters", "message": 'unknown key "paramters"; did you mean "parameters"?'}
    assert fault in reply.json()["error"]["faults"]


@pytest.mark.parametrize("url", ["http://u:SECRET@h:port", "http://u:SECRET/x@h", "http://[SECRET", "SECRET"])
def test_an_address_that_cannot_be_parsed_is_refused_without_being_quoted(url):
    for values in ({"peer_proxy": url}, {"webhook_urls": [url]}):
        with pytest.raises(Invalid, match="must be an address") as refusal:
            settings.check(values)
        assert "SECRET" not in str(refusal.value)
