import csv
import re
import subprocess
import sys

from tests.cli.test_tutorial import TERMINALS, TOP


def test_the_pages_commands_score_a_file(shell, tmp_path):
    page = (TOP / "docs/predicting.md").read_text()
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    script = TERMINALS + re.sub(r"^fedflow server", "serve", commands, flags=re.MULTILINE)
    variables = shell.having(PYTHON=sys.executable).variables
    result = subprocess.run(["bash", "-c", script], cwd=TOP, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"```text\n(.*?)```", page, re.DOTALL)[1] in result.stdout
    given, scored = (
        list(csv.DictReader(path.read_text().splitlines()))
        for path in (TOP / "conf/examples/predict/applicants.csv", tmp_path / "scores.csv")
    )
    assert [row["id"] for row in scored] == [row["id"] for row in given]
    assert all(bool(row["predict_score"]) != bool(row["not_scored"]) for row in scored)
