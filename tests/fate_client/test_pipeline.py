import json
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from tests.fate_client import rows
from tests.fate_client.harness import fate_client
from tests.sites import standalone


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    new_guest = "".join(rows.GUEST.splitlines(keepends=True)[:101])
    with standalone(folder) as site, fate_client(folder / "client", site.url) as client:
        for name, text in {"guest": rows.GUEST, "host": rows.HOST, "new_guest": new_guest}.items():
            (client.folder / f"{name}.csv").write_text(text)
        client.run(Path(__file__).with_name("pipeline_script.py"))
        return json.loads((client.folder / "seen.json").read_text())


def scores(records):
    return {record["id"]: float(record["predict_score"]) for record in records}


def test_a_script_fits_a_model_and_reads_its_summary_and_output(seen):
    trained = scores(seen["trained"])
    assert set(trained) == rows.SHARED_IDS
    auc = roc_auc_score([rows.LABELS[key] for key in trained], list(trained.values()))
    assert auc > 0.9  # which takes the host's columns too
    assert seen["evaluation"]["lr"]["train"]["auc"] == pytest.approx(auc, abs=1e-4)
    assert seen["summary"]["coef"]["g0"] > 0 > seen["summary"]["coef"]["g1"]
    assert seen["model"]["weight"] == seen["summary"]["coef"]
    assert set(seen["table"]) == {"table_name", "table_namespace"}


def test_deployed_components_give_new_rows_the_scores_that_training_gave_them(seen):
    trained = scores(seen["trained"])
    assert scores(seen["predicted"]) == pytest.approx(
        {f"p{number}": trained[f"p{number}"] for number in range(20, 100)}
    )
    first = seen["predicted"][0]
    assert first["predict_detail"]["1"] == pytest.approx(float(first["predict_score"]))


def test_a_script_fits_a_horizontal_model(seen):
    assert seen["horizontal"]["coef"]["g0"] > 0 > seen["horizontal"]["coef"]["g1"]
