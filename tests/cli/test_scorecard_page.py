"""docs/scorecard.md, run as written on two paired sites."""

import csv
import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import Shell
from tests.sites import Server, running

TOP = Path(__file__).parents[2]
PAGE = (TOP / "docs/scorecard.md").read_text()


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The lender's site, the shop's, and what the commands printed."""
    folder = tmp_path_factory.mktemp("scorecard")
    lender, shop = Server(folder / "lender", 9999), Server(folder / "shop", 10000)
    lender.trust(shop.card)
    shop.trust(lender.card)
    script = 'set -euo pipefail\nfedflow() { "$PYTHON" -m fedflow "$@"; }\n'
    script += "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    variables = Shell.at(folder).having(PYTHON=sys.executable).variables
    with running(lender, shop):
        result = subprocess.run(["bash", "-c", script], cwd=TOP, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        yield lender, shop, result.stdout


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def result(site, job, component, kind, name, split="train"):
    found = site.get(f"/jobs/{job_id(site, job)}/tasks/{component}/metrics")["results"]
    return next(r for r in found if (r["type"], r["name"], r["split"]) == (kind, name, split))


def job_id(site, name):
    return next(job["job_id"] for job in site.get("/jobs")["items"] if job["name"] == name)


@pytest.mark.parametrize("month", ["january", "february"])
def test_held_out_scores_rank_well_and_are_calibrated(followed, month):
    lender = followed[0]
    assert result(lender, month, "evaluation", "scores", "scores", "validate")["values"]["auc"] > 0.7
    rates = result(lender, month, "scorecard", "scores", "calibration", "validate")["values"]
    error = math.sqrt(rates["observed_rate"] * (1 - rates["observed_rate"]) / 450)
    assert rates["mean_score"] == pytest.approx(rates["observed_rate"], abs=error)
    assert "warning" not in lender.get(f"/jobs/{job_id(lender, month)}/tasks/scorecard")["summary"]


def test_the_page_shows_what_the_commands_print(followed):
    lender, _, printed = followed
    for line in re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1].splitlines():
        assert re.sub(r"(\.\d\d)\d+", r"\1", line).split() in [
            re.sub(r"(\.\d\d)\d+", r"\1", other).split() for other in printed.splitlines()
        ]
    assert re.search(r"joint_account +iv_threshold", printed)
    drift = result(lender, "drift", "psi", "weights", "psi", "validate")["values"]
    assert {name: round(index, 2) for name, index in drift.items() if index > 0.1} == {"debt_ratio": 0.18}
    assert len(re.findall(r"validate +auc", printed)) == 2


def holds(text, cell):
    if text == "missing" or not cell:
        return text == "missing" and not cell
    edges = [float(edge) for edge in re.findall(r"[\d.]+", text)]
    low, high = {"<": (-math.inf, *edges), ">": (*edges, math.inf)}.get(text[0], edges)
    return low < float(cell) <= high


def test_applicants_get_the_points_of_the_promoted_card_and_the_shops_part(followed):
    lender = followed[0]
    card = result(lender, "february", "scorecard", "bins", "points")["columns"]
    assert {"income", "debt_ratio"} <= {column["name"] for column in card}
    folder, scored = TOP / "conf/examples/scorecard", rows(lender.home.root.with_name("credit_scores.csv"))
    assert [bool(row["credit_score"]) for row in scored] == [False] * 2 + [True] * 18
    rests = {}
    for applicant, row in list(zip(rows(folder / "applicants.csv"), scored, strict=True))[2:]:
        risk, credit = float(row["predict_score"]), float(row["credit_score"])
        assert credit == pytest.approx(500 + 20 * math.log2((1 - risk) / risk), abs=0.01)
        own = sum(b["values"]["points"] for c in card for b in c["bins"] if holds(b["text"], applicant[c["name"]]))
        rests[row["id"]] = credit - own
    # What remains depends on the shop's columns alone, so customers who are alike there have the same.
    alike = {}
    for customer in rows(folder / "shop.march.csv"):
        alike.setdefault(customer["late_payments"], []).append(rests[customer["id"]])
    assert all(max(same) - min(same) < 0.02 for same in alike.values())
    assert alike["0"][0] > alike["1"][0]


def test_a_viewer_sees_scores_but_no_statistics_or_bins(followed):
    lender = followed[0]
    token = lender.call("POST", "/tokens", json={"name": "kim", "role": "viewer"})["token"]
    path = f"/jobs/{job_id(lender, 'january')}/results"
    whole, seen = (str(lender.call("GET", path, headers=h)) for h in ({}, {"Authorization": f"Bearer {token}"}))
    assert "observed_rate" in seen
    for cell in ("'max': 128", "(28, 55]"):
        assert cell in whole
        assert cell not in seen


def test_a_new_scale_of_points_reuses_januarys_model_though_february_came_later(followed):
    lender, folder = followed[0], TOP / "conf/examples/scorecard"
    conf, dsl = (json.loads((folder / name).read_text()) for name in ("january_conf.json", "train_dsl.json"))
    conf["component_parameters"]["common"]["scorecard"]["offset"] = 600
    again = lender.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, "reuse": True})["job_id"]
    assert lender.wait(again)["state"] == "success"
    origins = {component["name"]: component["reused_from"] for component in lender.job(again)["components"]}
    assert (origins["lr"], origins["scorecard"]) == (job_id(lender, "january"), None)
