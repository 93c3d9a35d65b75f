"""The Python client, against a pair of real sites."""

import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fedflow
from fedflow.client import drawing, frames
from tests.sites import paired, probe_job, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("client")) as servers:
        yield servers


@pytest.fixture
def client(sites):
    with fedflow.Client(home=sites[0].home.root) as client:
        yield client


@pytest.fixture
def held(client):
    job = client.submit(*probe_job(length=2), held=True)
    yield job
    job.stop()


def read_back(client, table):
    namespace, name = table.split(".")
    conf, _ = probe_job(hosts=())
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": namespace, "name": name}}}}
    dsl = {"components": {"reader": {"module": "Reader", "output": {"data": ["data"]}}}}
    return client.submit(conf, dsl).wait(progress=False).output("reader")


def values(frame):
    return {name: [None if pd.isna(value) else value for value in column] for name, column in frame.items()}


def test_it_is_light_to_import_and_says_how_to_get_pandas():
    script = """
import sys, fedflow
assert "requests" not in sys.modules
client = fedflow.Client()
assert not {"pandas", "pyarrow", "numpy", "click"} & set(sys.modules)
assert all(getattr(fedflow, name).__name__ == name for name in fedflow.__all__)
sys.modules["pandas"] = None
client.upload(None, "a.b")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith("DataFrames need pandas. Install it with: pip install 'fedflow[pandas]'\n")


def test_it_finds_its_site_as_the_command_line_does(sites, held, monkeypatch):
    guest, host = sites
    token = guest.home.token.read_text()

    def finds(*url, **options):
        with fedflow.Client(*url, **options) as client:
            return held in client.jobs()  # the host has not heard of it

    with pytest.raises(fedflow.Unavailable, match="No server is running"):
        finds()
    with pytest.raises(fedflow.Unauthorized):
        finds(guest.url)
    assert finds(guest.url, token=token)
    monkeypatch.setenv("FEDFLOW_HOME", str(guest.home.root))
    assert finds()
    monkeypatch.setenv("FEDFLOW_URL", host.url)
    monkeypatch.setenv("FEDFLOW_TOKEN", host.home.token.read_text())
    assert not finds()
    assert finds(home=guest.home.root)
    for options in ({"url": guest.url}, {"token": token}):
        with pytest.raises(fedflow.Invalid, match="`url`"):
            fedflow.Client(home=guest.home.root, **options)


def test_a_dataframe_comes_back_with_the_same_values(client):
    columns = {
        "text": ['a, "b"', "line\nbreak\r\n", " NA ", "=1+1 \u4e2d", None],
        "odd,\nname": [0.1 + 0.2, np.nan, 1e-300, -1e22, 2.0],
        "whole": [1.0, 2.0, 3.0, 4.0, 5.0],
        "long": pd.array([2**62 + 1, None, -1, 0, 5], dtype="Int64"),
        "flag": [True, False, True, True, False],
        "kind": pd.Categorical(["x", "y", None, "x", "007"]),
        "nothing": [None] * 5,
        "postcode": ["75001", "10115", "1,234", "", "NULL"],
    }
    frame = pd.DataFrame(columns, index=pd.Index(["007", "7", "1e3", "NULL", 'a,"b'], name="id"))
    client.upload(frame, "client.exact")
    back = read_back(client, "client.exact")
    assert values(back) == values(frame.reset_index())
    assert back["whole"].dtype == float

    other = pd.DataFrame({"day": pd.to_datetime(["2026-01-02"]).date, "key": [2**62 + 1]}, index=[17])
    with pytest.raises(fedflow.Conflict):
        client.upload(other, "client.exact", id_column="key")
    client.upload(other, "client.exact", id_column="key", drop=True)
    assert values(read_back(client, "client.exact")) == {"key": [str(2**62 + 1)], "day": ["2026-01-02"]}


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pd.DataFrame({"id": [1.0, 2.0]}), "are floats"),
        (pd.DataFrame({"id": ["a", None], "x": [1, 2]}), "is empty on row 2"),
        (pd.DataFrame({"id": ["a", "a"], "x": [1, 2]}), "must be unique"),
        (pd.DataFrame({"key": ["a"]}), "`id_column`"),
        (pd.DataFrame({"id": []}), "no rows"),
        (pd.DataFrame({"id": [1]}, index=["a"]), "index has no name"),
        (pd.DataFrame({"id": [1]}, index=pd.Index([2], name="id")), "are called"),
        (pd.DataFrame({"id": [1], 0: [1]}), "must be text"),
        (pd.DataFrame({"id": [1, 2], "x": [1, "a"]}), '"x" must hold only numbers or only text'),
        (pd.DataFrame({"id": [1], "x": [[1]]}), "holds list"),
        (pd.DataFrame({"id": [1], "x": [np.inf]}), "infinity"),
        ("rows.csv", "takes a pandas DataFrame"),
    ],
)
def test_a_dataframe_that_would_change_is_refused_before_it_is_sent(frame, cause):
    with pytest.raises(fedflow.Invalid, match=re.escape(cause)):
        fedflow.Client().upload(frame, "client.refused")


def test_a_job_takes_files_parameters_and_options_and_gives_dataframes(sites, client, tmp_path, capsys):
    conf, dsl = probe_job(rounds=1)
    (tmp_path / "dsl.json").write_text(json.dumps(dsl))
    options = {"name": "first", "tags": ["a"], "priority": 3, "idempotency_key": "once"}
    options["parameters"] = {"probe_0.rounds": np.int64(2), "host[0].probe_0.seconds": 0.01}
    job = client.submit(conf, tmp_path / "dsl.json", **options)
    follower = client.submit(*probe_job(hosts=()), after=job)

    assert conf == probe_job(rounds=1)[0]
    assert job == client.submit(conf, dsl, **options) == client.job("first")
    assert (job.wait().state, job.details()["priority"], follower.details()["after"]) == ("success", 3, job.id)
    lines = capsys.readouterr().err.splitlines()
    assert lines[-1] == "first [####################] 100% success" and len(lines) < 10
    assert client.jobs(tag="a") == [job] and job not in client.jobs(state="failed")
    assert job.metrics().set_index(["role", "metric"])["value"]["guest", "rounds"] == 2
    assert job.curves().empty and "y" in job.curves()
    with fedflow.Client(home=sites[1].home.root) as partner:
        logs = partner.job(job.id).logs()
    assert set(logs["role"]) == {"host"} and set(logs["level"]) == {"INFO"} and str(logs["time"].dt.tz) == "UTC"
    with pytest.raises(fedflow.NotFound, match="stay at that party's site"):
        job.output("probe_0", role="host")


def test_a_bad_job_is_refused_with_its_cause(client, tmp_path):
    conf, dsl = probe_job()
    for arguments, options, cause in [
        ((tmp_path / "absent.json",), {}, "cannot be read"),
        (({"x": {1}}, dsl), {}, "holds a set"),
        ((conf, dsl), {"parameters": {"prob.rounds": 1}}, "parameters.prob.rounds"),
        ((conf, dsl), {"parameters": {"probe_0.rounds": -1}}, "probe_0.rounds"),
        ((conf, []), {"parameters": ["probe_0.rounds"]}, "must be a dict"),
        ((conf, dsl), {"tags": "word"}, "tags"),
    ]:
        with pytest.raises(fedflow.Invalid, match=cause):
            client.submit(*arguments, **options)
    with pytest.raises(fedflow.NotFound):
        client.job("nobody")


def test_a_failed_job_raises_its_cause_and_can_be_rerun(client):
    job = client.submit(*probe_job(hosts=(), fail_attempts=9))
    with pytest.raises(fedflow.JobFailed, match=r"probe_0 on guest 9999: .*failed on purpose"):
        job.wait(progress=False)
    assert "failed on purpose" in job._repr_html_()
    assert job.rerun(parameters={"probe_0.fail_attempts": 0}).wait(progress=False).state == "success"
    assert set(job.logs()["attempt"]) == {0, 1}


def test_a_job_outlives_a_timeout_and_can_be_resumed_suspended_and_stopped(client, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    job = client.submit(*probe_job(seconds=100), held=True)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with pytest.raises(TimeoutError, match="held"):
        job.wait(timeout=0.1)
    assert re.fullmatch(r"(\r[^\n]*\[-{20}\] 0% [^\n]*)+\n", terminal.getvalue())

    job.resume()
    wait_for(lambda: job.state == "running")
    assert job.suspend().details()["held"]
    with pytest.raises(fedflow.JobFailed, match="canceled"):
        job.stop(force=True).wait(progress=False)


def test_events_start_at_the_call_and_resume_after_an_id(client):
    stream = client.events(after="latest", wait=60)
    job = client.submit(*probe_job(hosts=())).wait(progress=False)
    events = list(client.events(job=job, wait=0))

    assert events[-1].type == "job.success" and {event.job_id for event in events} == {job.id}
    assert list(islice((event for event in stream if event.job_id == job.id), len(events))) == events
    assert list(client.events(after=events[1].id, job=job.id, wait=0.05)) == events[2:]
    with pytest.raises(fedflow.FedflowError) as refusal:
        client.events(after=10**9)
    assert refusal.value.code == "cursor_gone"


def test_a_leaderboard_has_a_column_for_each_parameter(sites, client):
    conf, dsl = probe_job(rounds=1)
    sweep = {"parameters": {"probe_0.bytes": [1, 2]}, "maximize": "probe_0.bytes", "name": "sizes"}
    sites[0].call("POST", "/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep})
    wait_for(lambda: sites[0].get("/sweeps/sizes")["ended_at"], pause=0.1)
    board = client.leaderboard("sizes")
    assert board[["number", "score", "probe_0.bytes"]].to_numpy().tolist() == [[2, 2, 2], [1, 1, 1]]


def test_a_job_is_drawn_with_its_states_in_words_and_its_text_escaped(held):
    page = ElementTree.fromstring(held._repr_html_())
    assert [text.text for text in page.iterfind(".//{*}text")] == ["probe_0", "○ waiting", "probe_1", "○ waiting"]
    assert len(page.findall(".//{*}path")) == 1

    job, markup = held.details(), '"><script>x</script>&'
    job |= {"name": markup, "reason": markup}
    job["components"][1] |= {"name": markup, "module": markup}
    page = ElementTree.fromstring(drawing.html(job))
    assert page.find(".//{*}script") is None and "".join(page.itertext()).count(markup) == 4


def test_a_traceback_joins_the_message_before_it():
    log = "noise\n2026-01-02T03:04:05.678Z ERROR broke\nTraceback:\n  here\n"
    assert frames.records(log) == [
        (None, None, "noise"),
        ("2026-01-02T03:04:05.678Z", "ERROR", "broke\nTraceback:\n  here"),
    ]


def test_waiting_and_events_carry_on_across_a_restart(sites, client):
    job = client.submit(*probe_job(hosts=()), held=True)
    with fedflow.Client(home=sites[0].home.root) as listener, ThreadPoolExecutor() as pool:
        stream = listener.events(after="latest", job=job, wait=60)
        sites[0].kill()
        waited = pool.submit(job.wait, 60, progress=False)
        heard = pool.submit(any, (event.type == "job.success" for event in stream))
        sites[0].start().call("POST", f"/jobs/{job.id}/resume", json={})
        assert waited.result().state == "success" and heard.result()
