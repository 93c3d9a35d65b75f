"""Two paired sites, each with a plug-in folder of its own."""

import json
import runpy
import sys

import pytest
from click.testing import CliRunner

from fedflow.cli import root
from fedflow.spec.errors import Conflict, NotFound
from tests.sites import Server, is_gone, probe_job, running, wait_for

STEP = """
name = "Step"
summary = "Runs a script."
command = ["{python}", "-S", "{folder}/step.py", "{inputs.data}", "{outputs.data}", "{parameters.act}", "{parameters}"]
inputs = ["data"]
outputs = ["data"]
[parameters.act]
type = "text"
choices = ["copy", "fail", "repeat", "forget", "linger"]
[parameters.note]
type = "text"
default = ""
description = "What to print."
"""
SCRIPT = """
import json, os, subprocess, sys
source, target, act, parameters = sys.argv[1:]
print("note:", json.load(open(parameters))["note"])
if act == "fail":
    print("the ledger does not balance", file=sys.stderr)
    sys.exit(7)
if act == "linger":
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print("pids:", os.getpid(), child.pid, "end")
    child.wait()
lines = open(source).readlines()
if act != "forget":
    open(target, "w").writelines(lines + lines[-1:] * (act == "repeat"))
"""
SIMPLE = 'name = "{}"\nsummary = "Does nothing."\ncommand = ["true"]\nversion = {}\n'
ROWS = "id,x,city\n007,1.5,Oslo\n008,,=Rome\n009,-2.25,\n"


def fedflow(*words):
    result = CliRunner().invoke(root, list(map(str, words)), catch_exceptions=False, standalone_mode=False)
    return result.stdout


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder, servers = tmp_path_factory.mktemp("plugins"), []
    for party, version in ((9999, 2), (10000, 1)):
        plugins = folder / f"plugins-{party}"
        fedflow("module", "new", "RowCount", "--folder", plugins)
        files = {"step.toml": STEP, "step.py": SCRIPT, "aging.toml": SIMPLE.format("Aging", version)}
        if party == 9999:
            files |= {"broken.py": "import absent_library\nMODULE = None", "probe.toml": SIMPLE.format("Probe", 1)}
            files |= {"mine.toml": SIMPLE.format("Mine", 1)}
        for name, text in files.items():
            (plugins / name).write_text(text)
        servers.append(server := Server(folder / str(party), party, peer_modules="RowCount"))
        server.variables["FEDFLOW_PLUGIN_FOLDER"] = str(plugins)
    guest, host = servers
    guest.variables["FEDFLOW_FORBIDDEN_MESSAGES"] = "Broken.secret"
    guest.trust(host.card)
    host.trust(guest.card)
    with running(guest, host):
        for server in servers:
            server.wait_for_links()
            server.upload("shop.rows", ROWS)
        yield servers


def job_of(module, hosts=(), **parameters):
    conf, _ = probe_job(hosts=hosts)
    conf["component_parameters"]["common"] = {
        "read": {"table": {"namespace": "shop", "name": "rows"}},
        "it": parameters,
    }
    output = {"output": {"data": ["data"]}}
    own = {"module": module, "input": {"data": {"data": ["read.data"]}}}
    return conf, {"components": {"read": {"module": "Reader"} | output, "it": own | output}}


def bare_job(module):
    conf, _ = probe_job()
    return conf | {"component_parameters": {}}, {"components": {"it": {"module": module}}}


def post(site, job):
    return site.http.post(f"{site.url}/api/v1/jobs", json={"conf": job[0], "dsl": job[1]}, timeout=60)


def test_the_starting_point_passes_its_own_test_and_is_not_overwritten(tmp_path, monkeypatch):
    fedflow("module", "new", "FirstRows", "--folder", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (test,) = (value for name, value in runpy.run_path(tmp_path / "test_first_rows.py").items() if name[:5] == "test_")
    test()
    del sys.modules["first_rows"]
    with pytest.raises(Conflict, match="exists already"):
        fedflow("module", "new", "FirstRows", "--folder", tmp_path)


def test_the_starting_point_runs_in_a_job(sites):
    guest, _ = sites
    job = guest.wait(guest.submit(*job_of("RowCount", hosts=(10000,), limit=2)))
    assert job["state"] == "success", job
    (summary,) = guest.home.root.glob(f"jobs/{job['job_id']}/guest/9999/it/**/summary.json")
    assert json.loads(summary.read_text()) == {"rows": 4}


def test_a_broken_plug_in_is_named_wherever_someone_would_look(sites):
    guest, _ = sites
    said = "ModuleNotFoundError: No module named 'absent_library' (broken.py, line 1)"
    assert said in guest.log.read_text()
    assert f"Not loaded: broken.py: {said}" in fedflow("module", "list", "--home", guest.home.root)
    assert any(said in found["message"] and found["level"] == "fault" for found in guest.get("/doctor")["findings"])
    assert said in post(guest, bare_job("Broken")).text
    with pytest.raises(NotFound, match="absent_library"):
        fedflow("module", "show", "Broken", "--home", guest.home.root)


def test_a_job_is_told_that_a_plug_in_did_not_replace_a_built_in_module(sites):
    reply = post(sites[0], probe_job(hosts=()))
    assert "the built-in one runs, and the plug-in probe.toml is not loaded" in reply.text
    assert sites[0].wait(reply.json()["job_id"])["state"] == "success"


def test_show_prints_parameters_and_messages(sites):
    def show(name):
        return " ".join(fedflow("module", "show", name, "--home", sites[0].home.root).split())

    assert "limit integer >= 1 1000 The most rows to keep." in show("rowcount")
    assert "row_count host guest how many rows the host keeps" in show("RowCount")
    assert 'act "copy" | "fail" | "repeat" | "forget" | "linger" required' in show("Step")
    assert "init_param.fit_intercept boolean" in show("HeteroLR")


@pytest.mark.parametrize(
    ("module", "said"),
    [
        ("Aging", "party 10000 has Aging version 1, and this site has version 2"),
        ("Mine", "party 10000 has no Mine, and this site has version 1"),
    ],
)
def test_a_job_is_refused_at_submit_if_a_peer_has_another_version(sites, module, said):
    before = sites[0].get("/jobs")["total"]
    reply = post(sites[0], bare_job(module))
    assert reply.status_code == 400
    assert said in reply.text
    assert sites[0].get("/jobs")["total"] == before


def test_a_command_in_a_peers_job_waits_for_the_owners_consent(sites):
    guest, host = sites
    job_id = guest.submit(*job_of("Step", hosts=(10000,), act="copy"))
    (asked,) = wait_for(lambda: host.get("/approvals")["items"], "the request for approval")
    assert {"name": "Step", "problem": "it is a plug-in"} in asked["modules"]
    assert host.task_log(job_id, "it") == ""
    host.call("POST", f"/approvals/{job_id}/approve")
    assert guest.wait(job_id)["state"] == "success"


def test_a_command_gets_its_table_and_parameters_and_its_output_is_logged(sites):
    guest, note = sites[0], "--x; $(echo y) ../{folder}"
    job_id = guest.submit(*job_of("Step", act="copy", note=note))
    assert guest.wait(job_id)["state"] == "success"
    assert f"note: {note}\n" in guest.task_log(job_id, "it")
    made, read = (fedflow("output", job_id, name, "--home", guest.home.root) for name in ("it", "read"))
    assert made == read
    assert "007" in made
    assert not list(guest.home.root.glob("jobs/**/scratch"))


@pytest.mark.parametrize(
    ("act", "said"),
    [
        ("fail", "the command exited with status 7: the ledger does not balance"),
        ("repeat", "Ids must be unique"),
        ("forget", "did not write its output data"),
    ],
)
def test_a_command_that_goes_wrong_fails_its_task_with_the_cause(sites, act, said):
    job = sites[0].wait(sites[0].submit(*job_of("Step", act=act)))
    assert job["state"] == "failed"
    assert said in job["cause"]["message"]


def test_stopping_a_command_leaves_no_child_and_no_copy_of_its_input(sites):
    guest, _ = sites
    job_id = guest.submit(*job_of("Step", act="linger"))
    wait_for(lambda: " end\n" in guest.task_log(job_id, "it"), "the command's child")
    pids = guest.task_log(job_id, "it").partition("pids:")[2].split()[:2]
    assert list(guest.home.root.glob("jobs/**/scratch/inputs.data.csv"))
    guest.call("POST", f"/jobs/{job_id}/stop", json={})
    assert guest.wait(job_id)["state"] == "canceled"
    assert all(is_gone(int(pid)) for pid in pids)
    assert not list(guest.home.root.glob("jobs/**/scratch"))


def test_a_peer_that_was_down_at_submit_checks_the_version_when_it_returns(sites):
    guest, host = sites
    host.stop()
    wait_for(lambda: not guest.get("/parties")["items"][0]["link"]["up"], "the link to drop")
    job_id = guest.submit(*bare_job("Aging"))
    cause = host.start().wait(job_id)["cause"]
    assert "no Aging version 2 for the role host; it has version 1" in cause["message"]
    assert guest.wait(job_id)["cause"]["code"] == "module_mismatch"
