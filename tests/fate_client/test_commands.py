"""Each `flow` command, signed, against the guest of two paired sites."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.metrics import roc_auc_score

from tests.fate_client import rows
from tests.fate_client.harness import fate_client
from tests.sites import paired, probe_job, wait_for

GUEST = ("-r", "guest", "-p", 9999)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("commands")


@pytest.fixture(scope="module")
def site(folder):
    (folder / "downloads").mkdir()
    with closing(sqlite3.connect(folder / "crm.db")) as crm:
        crm.executescript(
            "CREATE TABLE people (id, age, town); INSERT INTO people VALUES ('a', 31, 'X'), ('b', 45, 'Y')"
        )
    settings = {"download_folder": f"{folder}/downloads", "sources": f"crm=sqlite:///{folder}/crm.db"}
    with paired(folder, **settings) as (guest, host):
        host.upload("demo.host", rows.HOST)
        yield guest


@pytest.fixture(scope="module")
def client(folder, site):
    token = site.call("POST", "/tokens", json={"name": "ada", "role": "admin", "signing": True})
    with fate_client(folder / "client", site.url, "ada", token["secret_key"]) as client:
        yield client


def upload(client, name, text, *flags):
    (client.folder / "rows.csv").write_text(text)
    conf = {"file": "rows.csv", "head": 1, "partition": 4, "namespace": "demo", "table_name": name}
    return client.reply("data upload", "-c", conf, *flags)


def submit(client, conf, dsl):
    return client.flow("job submit", "-c", conf, "-d", dsl)["jobId"]


def scores(client, job_id):
    saved = client.flow("component output-data", "-j", job_id, *GUEST, "-cpn", "lr", "-o", "out")["directory"]
    with Path(saved, "data.csv").open() as file:
        return {row["id"]: float(row["predict_score"]) for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def trained(client, site):
    assert upload(client, "guest", rows.GUEST)["retcode"] == 0
    conf, dsl = rows.training()
    data = client.flow("job submit", "-c", conf, "-d", dsl)["data"]
    job_id, model = data["job_id"], data["model_info"]
    assert site.wait(job_id)["state"] == "success"
    version = ("--model-id", model["model_id"], "--model-version", job_id)
    return SimpleNamespace(id=job_id, guest=("-j", job_id, *GUEST), model=model, version=version)


def test_jobs_and_tasks_are_found(client, trained):
    (job,) = client.flow("job query", *trained.guest)["data"]
    assert (job["f_job_id"], job["f_status"], job["f_progress"]) == (trained.id, "success", 100)
    assert client.flow("job query", "-j", trained.id, "-s", "failed")["data"] == []
    assert trained.id in [job["job_id"] for job in client.flow("job list", "-l", 50)["data"]["jobs"]]
    (task,) = client.flow("task query", *trained.guest, "-cpn", "lr")["data"]
    assert (task["f_task_id"], task["f_component_module"], task["f_status"]) == (
        f"{trained.id}_lr",
        "HeteroLR",
        "success",
    )
    listed = client.flow("task list", "-l", 2)["data"]
    assert (len(listed["tasks"]), listed["count"] >= 5) == (2, True)


def test_a_jobs_conf_logs_and_predict_dsl_are_saved(client, trained):
    conf, dsl = rows.training()
    saved = Path(client.flow("job config", *trained.guest, "-o", "out")["directory"])
    assert json.loads((saved / "dsl.json").read_text()) == dsl
    assert json.loads((saved / "runtime_conf.json").read_text())["component_parameters"] == conf["component_parameters"]
    logs = client.folder / client.flow("job log", "-j", trained.id, "-o", "out")["directory"]
    assert " starts as " in (logs / "guest/9999/lr/INFO.log").read_text()
    made = client.flow("job dsl", "--train-dsl-path", dsl, "--cpn-list", "reader,transform,intersection,lr")["data"]
    assert made["components"]["lr"]["input"] == {
        "data": {"test_data": ["intersection.data"]},
        "model": ["pipeline.lr.model"],
    }


def test_a_components_results_agree_with_its_rows(client, trained):
    def ask(command, component):
        return client.flow(f"component {command}", *trained.guest, "-cpn", component)["data"]

    assert client.flow("component list", "-j", trained.id)["data"]["components"] == list(
        rows.training()[1]["components"]
    )
    scored = scores(client, trained.id)
    assert set(scored) == rows.SHARED_IDS
    auc = roc_auc_score([rows.LABELS[key] for key in scored], list(scored.values()))
    assert auc > 0.9
    assert "lr" in ask("metrics", "evaluation")["train"]
    assert dict(ask("metric-all", "evaluation")["train"]["lr"]["data"])["auc"] == pytest.approx(auc, abs=1e-4)
    assert ask("parameters", "lr")["ComponentParam"]["max_iter"] == 4
    weights = ask("output-model", "lr")["weight"]
    assert weights == ask("get-summary", "lr")["coef"]
    assert weights["g0"] > 0 > weights["g1"]
    (table,) = ask("output-data-table", "lr")
    assert table["table_name"] in [row["f_table_name"] for row in client.flow("job view", *trained.guest)["data"]]


def test_a_checkpoint_holds_the_model_of_its_epoch(client, trained):
    place = (*GUEST, *trained.version, "-cpn", "lr")
    assert [entry["step_index"] for entry in client.flow("checkpoint list", *place)["data"]] == [0, 1, 2, 3]
    first, last = (client.flow("checkpoint get", *place, "--step-index", step)["data"] for step in (0, 3))
    assert (first["step_index"], last["step_index"]) == (0, 3)
    assert first["models"] != last["models"]


def test_a_deployed_model_predicts_with_the_conf_and_dsl_that_the_client_saves(client, site, trained):
    deployed = client.flow("model deploy", *trained.version, "--cpn-list", "reader,transform,intersection,lr")["data"]
    version = ("--model-id", deployed["model_id"], "--model-version", deployed["model_version"])
    (info,) = client.flow("model get-model-info", *version, *GUEST)["data"]
    assert (info["f_parent"], info["f_parent_info"]["parent_model_version"]) == (False, trained.id)
    for kind in ("conf", "dsl"):
        client.flow(f"model get-predict-{kind}", *version, "-o", "predict")
    conf, dsl = (json.loads(path.read_text()) for path in sorted(client.folder.glob("predict/*.json")))
    for role in ("guest", "host"):
        conf["component_parameters"]["role"][role]["0"]["reader"]["table"].update(namespace="demo", name=role)
    assert site.wait(job_id := submit(client, conf, dsl))["state"] == "success"
    assert scores(client, job_id) == pytest.approx(scores(client, trained.id))


def test_a_model_is_tagged(client, trained):
    client.flow("tag create", "-t", "good", "-d", "so far")
    client.flow("model tag-model", "-j", trained.id, "-t", "good")
    client.flow("tag update", "-t", "good", "--new-tag-name", "best")
    assert client.flow("model tag-list", "-j", trained.id)["data"]["tags"] == [
        {"name": "best", "description": "so far"}
    ]
    assert client.flow("tag query", "-t", "best", "--with-model")["data"]["models"][0]["model_version"] == trained.id
    client.flow("model tag-model", "-j", trained.id, "-t", "best", "--remove")
    assert [(tag["name"], tag["model_count"]) for tag in client.flow("tag list")["data"]["tags"]] == [("best", 0)]
    client.flow("tag delete", "-t", "best")
    assert client.reply("tag query", "-t", "best")["retcode"] == 101


def test_an_exported_model_comes_back_after_its_job_is_removed(client, site, trained):
    job_id = submit(client, *rows.training())
    assert site.wait(job_id)["state"] == "success"
    which = {"role": "guest", "party_id": 9999, **trained.model, "model_version": job_id}
    model = ("component output-model", "-j", job_id, *GUEST, "-cpn", "lr")
    weights = client.flow(*model)["data"]["weight"]
    archive = client.flow("model export", "-c", which | {"output_path": "out"})["file"]
    site.wait_until_idle()
    site.call("POST", "/jobs/remove", json={"jobs": [job_id]})
    assert client.reply(*model)["retcode"] == 101
    client.flow("model import", "-c", which | {"file": archive, "force_update": False})
    assert client.flow(*model)["data"]["weight"] == weights


def test_a_table_is_uploaded_replaced_downloaded_and_deleted(client, folder):
    name = "café [1]"  # the client signs brackets as they are, and sends them escaped
    table = ("-n", "demo", "-t", name)
    assert upload(client, name, "id,x\na,1\n")["retcode"] == 0
    assert "drop" in upload(client, name, "id,x\nb,2\nc,3\n")["retmsg"]
    job_id = upload(client, name, "id,x\nb,2\nc,3\n", "--drop")["jobId"]
    info = client.flow("table info", *table)["data"]
    assert (info["count"], info["schema"]["sid"], info["schema"]["header"]) == (2, "id", "x")
    (entry,) = client.flow("data upload-history", "-j", job_id)["data"]
    assert entry[job_id]["upload_info"]["upload_count"] == 2
    saved = folder / "downloads/t.csv"
    client.flow("data download", "-c", {"namespace": "demo", "table_name": name, "output_path": str(saved)})
    assert saved.read_text().split() == ["id,x", "b,2", "c,3"]
    client.flow("table delete", *table)
    assert client.flow("table info", *table)["data"]["exist"] == 0


def test_a_sources_table_is_bound(client, site):
    source = {"engine": "SQLITE", "address": {"connector_name": "crm", "name": "people"}}
    client.flow(
        "table bind", "-c", source | {"namespace": "crm", "name": "t", "id_column": "id", "feature_column": "age"}
    )
    info = client.flow("table info", "-n", "crm", "-t", "t")["data"]
    assert (info["count"], info["schema"]["header"]) == (2, "age")


def test_a_job_is_stopped_given_new_parameters_and_rerun(client, site):
    job_id = submit(client, *probe_job(seconds=600))
    site.wait_until_working(job_id)
    resources = client.flow("resource query")["data"]
    assert job_id in [job["job_id"] for job in resources["use_resource_job"]]
    assert resources["computing_engine_resource"]["f_cores"] == site.get("/site")["slots"]
    client.flow("job stop", "-j", job_id)
    assert site.wait(job_id)["state"] == "canceled"
    site.wait_until_idle()
    client.flow(
        "job parameter-update", "-j", job_id, "-c", {"component_parameters": {"common": {"probe_0": {"seconds": 0}}}}
    )
    client.flow("job rerun", "-j", job_id)
    wait_for(lambda: site.job(job_id)["state"] == "success", "the rerun to succeed")


def test_clean_deletes_the_output_of_the_named_component_only(client, trained):
    """The client has no command for this route."""

    def components():
        return {row["f_component_name"] for row in client.flow("job view", *trained.guest)["data"]}

    before = components()
    assert client.post("job/clean", {"job_id": trained.id, "component_name": "transform"})["reply"]["retcode"] == 0
    assert before - components() == {"transform"}


def test_the_toy_job_prints_its_sum(client):
    printed = client.printed("test toy", "-gid", 9999, "-hid", 10000)
    assert "is success" in printed
    assert float(re.search(r"secure_sum over 2 members is (\S+)", printed)[1]) == pytest.approx(2000)


def test_the_versions_name_fedflow(client, site):
    versions = client.flow("server versions")["data"]
    assert (versions["API"], versions["fedflow"]) == ("v1", site.get("/site")["release"])


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("model load -j 1", "fedflow predict"),
        ("provider list", "/api/v1/modules"),
        ("queue clean", "fedflow queue"),
        ("template download -o out", "fedflow demo"),
        ("job log -j 1 -o out", "no job"),
        ("component output-data -j 1 -r guest -p 9999 -cpn lr -o out", "no job"),
        ("component get-summary -j 1 -r guest -p 9999 -cpn lr -o .", "no job"),
        ("model get-predict-dsl --model-id m --model-version 40404040404040404040 -o out", "no model"),
    ],
)
def test_a_refusal_is_printed_and_never_saved_as_the_result(client, command, advice):
    reply = client.reply(command)
    assert (reply["retcode"] != 0, advice in reply["retmsg"]) == (True, True), reply


def test_a_job_in_dsl_version_1_is_told_what_to_use(client):
    conf, dsl = rows.training()
    assert "version 2" in client.reply("job submit", "-c", conf | {"dsl_version": 1}, "-d", dsl)["retmsg"]
