import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

TOP = Path(__file__).parents[2]

# What the reader does in other terminals: start each server, wait for it, and stop it in the end.
TERMINALS = """
set -euo pipefail
servers=()
trap 'kill "${servers[@]}"; wait' EXIT
fedflow() { "$PYTHON" -m fedflow "$@"; }
serve() {
    "$PYTHON" -m fedflow server --port 0 "$@" >&2 &
    servers+=($!)
    until [ -e "${2:-$HOME/.fedflow}/run/url" ] && fedflow status "$@" >&2; do kill -0 $!; sleep 0.4; done
}
"""


def test_the_tutorials_commands_work(shell, tmp_path):
    commands = "".join(re.findall(r"```sh\n(.*?)```", (TOP / "docs/tutorial.md").read_text(), re.DOTALL))
    script = TERMINALS + re.sub(r"^fedflow server", "serve", commands, flags=re.MULTILINE)
    variables = shell.having(PYTHON=sys.executable).variables
    result = subprocess.run(["bash", "-c", script], cwd=TOP, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(re.findall(r"^Job \d+: success", result.stdout, re.MULTILINE)) == 2
    assert float(re.search(r"^ +auc +(\S+)", result.stdout, re.MULTILINE)[1]) > 0.8
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 1 + 160
    assert re.search(r"^10000 .* up", result.stdout, re.MULTILINE)
    assert re.search(r"^10000 +\w+ +example.shop .* active", result.stdout, re.MULTILINE)
    assert "late_payments" in result.stdout.rpartition("FINGERPRINT")[2]
    # Each site's fingerprint is the same at its `init`, at its `party card` and at the other's `party add`.
    fingerprints = Counter(re.findall(r"^Fingerprint of party (\d+): (\S+)", result.stderr, re.MULTILINE))
    assert list(fingerprints.values()) == [3, 3]
