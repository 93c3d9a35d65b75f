import json
import re
import subprocess
import sys

from fedflow.cli.sweep_plot import plot
from tests.cli.test_tutorial import TERMINALS, TOP

PAGE = (TOP / "docs/sweeps.md").read_text()


def test_the_pages_commands_tune_a_model_on_two_sites(shell):
    pairing = (TOP / "docs/tutorial.md").read_text().partition("## Two paired sites")[2].partition("fedflow submit")[0]
    commands = "".join(re.findall(r"```sh\n(.*?)```", f"{pairing}```\n{PAGE}", re.DOTALL))
    script = TERMINALS + re.sub(r"^fedflow server", "serve", commands, flags=re.MULTILINE)
    variables = shell.having(PYTHON=sys.executable).variables
    result = subprocess.run(["bash", "-c", script], cwd=TOP, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    shown = result.stdout.rpartition("TRIAL ")[2]
    scores = [float(score) for score in re.findall(r"^\d +(\S+) .* success +\d+$", shown, re.MULTILINE)]
    assert len(scores) == 6
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > max(0.8, scores[-1])
    assert re.search(rf"^ *{scores[0]} \|.*\*", shown, re.MULTILINE)
    assert round(scores[0], 3) in [round(float(auc), 3) for auc in re.findall(r"^ +auc +(\S+)", shown, re.MULTILINE)]
    assert re.search(r"^\d+ +tune +success +6 of 6 .* no trial met the goal", result.stdout, re.MULTILINE)


def test_the_page_shows_the_file_that_it_submits():
    shown = re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1]
    assert json.loads(shown) == json.loads((TOP / "conf/examples/sweep/sweep.json").read_text())


def test_the_plot_stays_small_and_always_shows_the_best():
    assert plot({1: 0.5, 3: 0.5}, best=1).splitlines() == ["  0.5 |*       o", "      +---------", "trial  1       3"]
    lines = plot({number: number % 7 for number in range(1, 10_001)}, best=6).splitlines()
    assert lines[0].startswith("    6 |*o")
    assert (len(lines), max(map(len, lines))) == (10, 67)
