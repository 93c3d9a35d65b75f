"""Real training jobs for the tests of the pages that show results."""

import json
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "conf/examples"


def train(site, **parameters):
    """Submit the horizontal example with these parameters for its model. Only the guest evaluates it."""
    conf, dsl = (json.loads((EXAMPLES / f"homo_lr_{part}.json").read_text()) for part in ("conf", "dsl"))
    for members in conf["component_parameters"]["role"].values():
        table = members["0"]["reader"]["table"]
        rows = (EXAMPLES / f"example.{table['name']}.csv").read_text()
        table["namespace"] = "results"
        site.upload(f"results.{table['name']}", rows, drop=1)
    conf["component_parameters"]["common"]["lr"] |= parameters
    conf["component_parameters"]["role"]["host"]["0"]["evaluation"] = {"need_run": False}
    return site.submit(conf, dsl)
