import json

import pandas as pd
import pytest
from click.testing import CliRunner

import fedflow
from fedflow.cli import root
from tests.cli.test_tutorial import TOP
from tests.sites import paired, wait_for

EXAMPLES = TOP / "conf/examples"
SHOP = {10000: "example.shop"}


def example(name):
    return pd.read_csv(EXAMPLES / f"example.{name}.csv", dtype={"id": str})


def train(client, kind, **options):
    files = (EXAMPLES / f"{kind}_lr_{part}.json" for part in ("conf", "dsl"))
    return client.submit(*files, parameters={"lr.max_iter": 2}, **options).wait(120, progress=False)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("predicting")) as (guest, host):
        for site, name in ((guest, "lender"), (host, "shop"), (host, "other_lender")):
            site.upload(f"example.{name}", (EXAMPLES / f"example.{name}.csv").read_text())
        yield guest, host


@pytest.fixture(scope="module")
def client(sites):
    with fedflow.Client(home=sites[0].home.root) as client:
        yield client


@pytest.fixture(scope="module")
def vertical(client):
    return train(client, "hetero", name="vertical")


def test_rows_with_no_label_and_reordered_columns_get_their_training_scores_in_their_own_order(sites, client, vertical):
    rows = example("lender").drop(columns="defaulted").iloc[::-2, ::-1]
    scored = client.predict("vertical", rows, SHOP, progress=False)
    assert list(scored["id"]) == list(rows["id"])
    expected = scored["id"].map(vertical.output("lr").set_index("id")["predict_score"])
    assert list(scored["predict_score"]) == pytest.approx(list(expected), nan_ok=True)
    shared = scored["id"].isin(example("shop")["id"])
    assert 0 < shared.sum() < len(rows)
    assert list(scored["not_scored"].fillna("")) == ["" if s else "not shared by the hosts" for s in shared]
    assert "download_prediction" in json.dumps(sites[0].get("/audit", limit=1000))


def test_the_training_version_needs_no_deploy_but_the_new_table_needs_a_grant(sites, client, vertical, tmp_path):
    guest, host = sites
    host.upload("example.few", example("shop").head(20).to_csv(index=False), grant=False)
    conf = json.loads((EXAMPLES / "hetero_lr_conf.json").read_text())
    conf["job_parameters"] = {"common": {"job_type": "predict", "model_version": vertical.id}}
    conf["component_parameters"]["role"]["host"]["0"]["reader"]["table"]["name"] = "few"
    job_id = guest.submit(conf, None)
    wait_for(lambda: host.get("/approvals")["items"], "the host to be asked")
    with pytest.raises(fedflow.Conflict, match="waiting"):
        client.job(job_id).predictions()
    host.grant("example.few", 9999)
    assert guest.wait(job_id)["state"] == "success"

    words = ["predictions", job_id, "-o", str(tmp_path / "s.parquet"), "--home", str(guest.home.root), "--json"]
    counts = json.loads(CliRunner().invoke(root, words, catch_exceptions=False).stdout)
    shared = example("shop").head(20)["id"].isin(example("lender")["id"]).sum()
    assert (counts["scored"], counts["not_scored"]) == (shared, {"not shared by the hosts": 200 - shared})
    assert pd.read_parquet(tmp_path / "s.parquet")["predict_score"].count() == shared
    with fedflow.Client(home=host.home.root) as other, pytest.raises(fedflow.Invalid, match="Party 9999 initiated"):
        other.job(job_id).predictions()


@pytest.mark.parametrize(
    ("model", "table", "parties", "words"),
    [
        ("vertical", "example.lender", {}, "No table is given for host 10000"),
        ("vertical", "example.lender", {**SHOP, 7: "a.b"}, "from party 7"),
        ("vertical", "example.none", SHOP, "no table example.none"),
        ("vertical", "lender", SHOP, "NAMESPACE.NAME"),
        ("nothing", "example.lender", SHOP, 'no model "nothing"'),
    ],
)
def test_a_mistake_is_named_and_starts_no_job(client, vertical, model, table, parties, words):
    before = client.jobs()
    with pytest.raises(fedflow.FedflowError, match=words):
        client.predict(model, table, parties)
    assert client.jobs() == before


def test_a_horizontal_model_scores_without_the_other_party(sites, client):
    trained = train(client, "homo")
    scored = client.predict(trained, "example.lender", progress=False)
    assert list(scored["predict_score"]) == pytest.approx(list(trained.output("lr")["predict_score"]))
    assert list(scored["id"]) == list(client.table("example.lender")["id"])
    assert scored["not_scored"].isna().all()
    assert not sites[1].job(client.jobs()[0].id)


def test_a_diverging_job_says_what_to_change_and_leaves_no_model(client):
    wild = {"lr.learning_rate": 1e9, "lr.alpha": 1}
    job = client.submit(EXAMPLES / "homo_lr_conf.json", EXAMPLES / "homo_lr_dsl.json", parameters=wild)
    with pytest.raises(fedflow.JobFailed, match="FeatureScale, or lower learning_rate"):
        job.wait(120, progress=False)
    with pytest.raises(fedflow.Invalid, match="only a job that succeeded has a model"):
        client.predict(job, "example.lender")


def test_a_model_trained_after_a_split_and_a_sample_scores_every_row_under_its_own_labels(client):
    conf, dsl = (json.loads((EXAMPLES / f"hetero_lr_{part}.json").read_text()) for part in ("conf", "dsl"))

    def step(module, source, outputs=("data",), **inputs):
        wires = {"data": {"data": [source]}, **inputs}
        return {"module": module, "input": wires, "output": {"data": outputs, "model": ["model"]}}

    steps = dsl["components"]
    del steps["evaluation"]
    steps["labels"] = step("LabelTransform", "intersection.data")
    steps["split"] = step("HeteroDataSplit", "labels.data", ["train", "validate", "test"])
    steps["weight"] = step("SampleWeight", "split.train")
    steps["sample"] = step("FederatedSample", "weight.data")
    steps["lr"]["input"]["data"] = {"train_data": ["sample.data"], "validate_data": ["split.validate"]}
    steps["back"] = step("LabelTransform", "lr.data", model=["labels.model"])
    parameters = conf["component_parameters"]
    del parameters["common"]["evaluation"], parameters["role"]["host"]["0"]["evaluation"]
    parameters["common"] |= {"lr": {"max_iter": 2}, "weight": {"class_weight": "balanced"}}
    parameters["common"] |= {"labels": {"label_encoder": {"0": 1, "1": 0}}, "sample": {"fractions": 0.8}}
    trained = client.submit(conf, dsl).wait(120, progress=False)

    scored = client.predict(trained, example("lender").drop(columns="defaulted"), SHOP, progress=False).set_index("id")
    assert scored["predict_score"].count() == len(trained.output("intersection")) > len(trained.output("back"))
    expected = trained.output("back").set_index("id")
    assert list(scored["predict_score"][expected.index]) == pytest.approx(list(expected["predict_score"]))
    assert list(scored["predict_result"][expected.index]) == list(expected["predict_score"] <= 0.5)
