"""FATE's own example jobs, one for each module, run by the suite's driver. benchmarks/fate_suite.py runs them all."""

import json
import subprocess
import sys

import pytest

from fedflow.components.catalog import installed
from tests.sites import SHARED, need, standalone

SUITE = SHARED / "fate-suite"
# Judged against FATE's own results.
JUDGED = [
    "intersect/ecdh_intersect",
    "hetero_logistic_regression/hetero_lr_normal",
    "hetero_logistic_regression/hetero_lr_normal_predict",
    "hetero_logistic_regression/hetero_lr_multi_host",
    "homo_logistic_regression/train",
    "homo_logistic_regression/multi-host",
    "homo_logistic_regression/predict",
    "column_expand/column-expand",
    "union/union-basic",
    "feature_imputation/designated",
    "data_split/hetero_data_split",
    "homo_onehot/homo_onehot_test",
]
# Too costly to run whole, or without results of FATE's: these only have to end well, on a few rows of each table.
SHORTENED = [
    "data_split/homo_data_split_validate",
    "data_statistics/data_statistics_partial_column",
    "hetero_pearson/sole",
    "psi/psi",
    "homo_feature_binning/homo_recursive_binning_select_cols",
    "local_baseline/local_baseline-homo",
    "label_transform/label-transform-encoder",
    "scorecard/scorecard",
    "hetero_poisson_regression/poisson-train",
    "hetero_sshe_linr/hetero_linr_sample_weight",
    "hetero_sshe_lr/hetero_lr_normal",
    "hetero_secureboost/train_complete_secure",
    "homo_secureboost/train_binary_with_missing_value",
    "hetero_feature_selection/hetero_feature_selection_fast_sbt",
]
# And of this one a few columns too, because it turns each into ten.
NARROWED = ["feature_scale/cap"]
ROWS = 100


@pytest.fixture(scope="module")
def cases():
    need(SUITE.exists(), "FATE's example suite in ../shared")
    return {f"{path.parent.name}/{path.stem}": json.loads(path.read_text()) for path in SUITE.glob("cases/*/*.json")}


@pytest.fixture(scope="module")
def site(cases, tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("suite")) as server:
        yield server


def drive(site, suite, names):
    command = [sys.executable, SUITE / "run.py", "--url", site.url, "--suite", suite, *names]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stdout.endswith(f"{len(names)} of {len(names)} cases pass\n"), run.stdout + run.stderr
    return run.stdout


def test_every_module_that_the_suite_uses_has_a_case(cases):
    def modules(names):
        return {body["module"].lower() for name in names for body in cases[name]["dsl"]["components"].values()}

    assert modules(cases) & {name.lower() for name in installed()} == modules(JUDGED + SHORTENED + NARROWED)


def test_fates_examples_give_fates_results(site):
    assert "no reference values" not in drive(site, SUITE, JUDGED)


@pytest.mark.parametrize(("names", "columns"), [(SHORTENED, None), (NARROWED, 4)], ids=["shortened", "narrowed"])
def test_the_other_modules_examples_end_well_on_a_few_rows(site, cases, tmp_path, names, columns):
    (tmp_path / "cases").symlink_to(SUITE / "cases")
    (tmp_path / "expected.jsonl").touch()
    (tmp_path / "data").mkdir()
    for file, head in {(table["file"], table["head"]) for name in names for table in cases[name]["tables"]}:
        lines = [",".join(line.split(",")[:columns]) for line in (SUITE / "data" / file).read_text().splitlines()]
        by_id = sorted(lines[head:], key=lambda line: line.partition(",")[0])  # so that the parties keep the same rows
        (tmp_path / "data" / file).write_text("\n".join([*lines[:head], *by_id[:ROWS], ""]))
    drive(site, tmp_path, names)
