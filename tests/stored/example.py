"""The HeteroLR example, cut down to a few epochs, for parties 9999 and 10000."""

import json

from fedflow import bundled

EXAMPLES = bundled.folder("conf") / "examples"


def train_example(guest, host):
    for site, table in ((guest, "example.lender"), (host, "example.shop")):
        site.upload(table, (EXAMPLES / f"{table}.csv").read_text())
    conf, dsl = (json.loads((EXAMPLES / f"hetero_lr_{name}.json").read_text()) for name in ("conf", "dsl"))
    conf["component_parameters"]["common"]["lr"]["max_iter"] = 2
    job_id = guest.submit(conf, dsl)
    assert [site.wait(job_id)["state"] for site in (guest, host)] == ["success", "success"], guest.job(job_id)
    return job_id


def predict_conf(version):
    def reads(name):
        return {"0": {"reader": {"table": {"namespace": "example", "name": name}}}}

    return {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": 9999},
        "role": {"guest": [9999], "host": [10000]},
        "job_parameters": {"common": {"job_type": "predict", "model_version": version}},
        "component_parameters": {"role": {"guest": reads("lender"), "host": reads("shop")}},
    }


def predictions(site, job_id):
    """Each id's score."""
    table = site.get(f"/jobs/{job_id}/tasks/lr/outputs/data", limit=200)
    assert table["rows"]
    return {row[0]: row[table["columns"].index("predict_score")] for row in table["rows"]}
