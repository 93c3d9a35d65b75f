"""The examples run as their readers would run them."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import fedflow
from tests.sites import standalone

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("examples")) as server:
        yield server


def run(site, folder, *arguments):
    variables = dict.fromkeys(["IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"], str(folder))
    variables["FEDFLOW_HOME"] = str(site.home.root)
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_notebook_is_stored_without_outputs_and_runs(site, tmp_path):
    assert not any(cell.get("outputs") for cell in nbformat.read(EXAMPLES / "notebook.ipynb", 4).cells)
    script = (
        "import sys, nbclient, nbformat\n"
        "nbformat.write(nbclient.execute(nbformat.read(sys.argv[1], 4), timeout=200), 'ran.ipynb')"
    )
    run(site, tmp_path, "-c", script, EXAMPLES / "notebook.ipynb")

    cells = [cell for cell in nbformat.read(tmp_path / "ran.ipynb", 4).cells if cell.cell_type == "code"]

    def shown(code):
        (cell,) = [cell for cell in cells if code in cell.source]
        return cell.outputs

    (progress,) = shown("job.wait(")  # one display, updated in place
    assert 'value="100"' in progress.data["text/html"]
    assert "auc" in shown("job.metrics()")[0].data["text/plain"]
    assert "loss" in shown("job.curves()")[0].data["text/plain"]
    events = "".join(output.text for output in shown("client.events("))
    assert "attempt.success lr guest" in events and events.split()[-1] == "job.success"
    assert "intersection: success" in cells[-1].outputs[0].data["text/html"]


def test_optuna_drives_a_search_that_intersects_once(site, tmp_path):
    printed = run(site, tmp_path, EXAMPLES / "optuna_search.py", "--trials", "2")

    with fedflow.Client(home=site.home.root) as client:
        second, first = jobs = client.jobs(tag="optuna", state="success")
        reused = {component["name"]: component["reused_from"] for component in second.details()["components"]}
        best = max(job.metrics().query("split == 'validate' and metric == 'auc'")["value"].item() for job in jobs)
    assert (reused["intersect_train"], reused["hetero_lr"]) == (first.id, None)
    assert best > 0.6 and f"AUC is {best:.3f}" in printed
