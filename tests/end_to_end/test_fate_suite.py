"""FATE's own example jobs, judged against FATE's own results by the suite's driver."""

import subprocess
import sys

from tests.sites import SHARED, need, standalone

CASES = [
    "intersect/ecdh_intersect",
    "hetero_logistic_regression/hetero_lr_normal",
    "hetero_logistic_regression/hetero_lr_normal_predict",
    "hetero_logistic_regression/hetero_lr_multi_host",
    "homo_logistic_regression/train",
    "homo_logistic_regression/multi-host",
    "homo_logistic_regression/predict",
]


def test_fates_examples_give_fates_results(tmp_path):
    driver = SHARED / "fate-suite" / "run.py"
    need(driver.exists(), "FATE's example suite in ../shared")
    with standalone(tmp_path) as site:
        run = subprocess.run([sys.executable, driver, "--url", site.url, *CASES], capture_output=True, text=True)
    assert run.stdout.endswith(f"{len(CASES)} of {len(CASES)} cases pass\n"), run.stdout + run.stderr
    assert "no reference values" not in run.stdout
