"""Real models, trained once on paired sites: listed, tagged, exported, refused and imported."""

import csv
import hashlib
import io
import json
import math
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from fedflow.cli import root
from fedflow.home import Home
from fedflow.server.app import create_app
from fedflow.services.operation import parties
from fedflow.services.site import Site
from fedflow.services.trained import model_archive, model_transfer
from fedflow.store import audit
from tests.sites import paired, wait_for

EXAMPLES = Path(__file__).resolve().parents[2] / "conf/examples"
FORMULA = "=1+1"


def example(name):
    conf, dsl = (json.loads((EXAMPLES / f"{name}_{part}.json").read_text()) for part in ("conf", "dsl"))
    conf["component_parameters"]["common"]["lr"]["max_iter"] = 2
    for block in (
        conf["component_parameters"]["common"],
        *(r["0"] for r in conf["component_parameters"]["role"].values()),
    ):
        block.pop("evaluation", None)
    del dsl["components"]["evaluation"]
    return conf, dsl


def finish(sites, job_id, state="success"):
    for site in sites:
        assert (job := site.wait(job_id))["state"] == state, job["cause"]
    return job_id


def fedflow(site, *words):
    done = CliRunner().invoke(root, [*map(str, words), "--home", str(site.home.root)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def fetch(site, path, **query):
    return site.http.get(f"{site.url}/api/v1{path}", params=query, timeout=60)


def fate(site, route, **body):
    return site.http.post(f"{site.url}/v1/model/{route}", json=body, timeout=60).json()


def remove(site, job_id):
    wait_for(lambda: site.call("POST", "/jobs/remove", json={"jobs": [job_id]}) and not site.job(job_id), "the removal")


def entries(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def resealed(files, **manifest):
    """An archive whose digests are right for what it now holds."""
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items() if name != "manifest.json"}
    return zipped(
        files | {"manifest.json": json.dumps(json.loads(files["manifest.json"]) | {"sha256": digests} | manifest)}
    )


def edited(files, change):
    share = json.loads(files["job.json"])
    change(share["training"])
    return resealed(files | {"job.json": json.dumps(share).encode()})


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("sites")) as (guest, host):
        for site, name in ((guest, "lender"), (host, "shop"), (host, "other_lender")):
            header, rows = (EXAMPLES / f"example.{name}.csv").read_text().split("\n", 1)
            site.upload(f"example.{name}", f"{header.replace('income', FORMULA)}\n{rows}")
        yield guest, host


@pytest.fixture(scope="module")
def vertical(sites):
    return finish(sites, sites[0].submit(*example("hetero_lr")))


@pytest.fixture(scope="module")
def horizontal(sites, vertical):
    return finish(sites, sites[0].submit(*example("homo_lr")))


@pytest.fixture(scope="module")
def hosts_share(sites, vertical):
    return entries(fetch(sites[1], f"/models/{vertical}/archive").content)


@pytest.fixture
def fresh(tmp_path):
    """Opens a new home of a party, and gives it with a client of its API."""
    opened = []

    def fresh(party):
        parties.initialise(home := Home.at(tmp_path / str(party)), party, 0, None, None)
        opened.append(Site.open(home))
        http = create_app(opened[-1]).test_client()
        http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {home.token.read_text().strip()}"
        return opened[-1], http

    yield fresh
    for site in opened:
        site.db.close()


def predict(guest, version, hosts_table="shop"):
    conf = fate(guest, "get/predict/conf", model_version=version)["data"]
    for role, name in (("guest", "lender"), ("host", hosts_table)):
        conf["component_parameters"]["role"][role]["0"]["reader"]["table"] = {"namespace": "example", "name": name}
    return guest.submit(conf, None)


def test_each_site_lists_and_describes_its_own_share(sites, vertical, horizontal):
    for site, role, table in zip(sites, ("guest", "host"), ("lender", "shop"), strict=True):
        assert [model["job_id"] for model in site.get("/models")["items"]] == [horizontal, vertical]
        model = site.get(f"/models/{vertical}")
        assert [(c["component"], c["role"]) for c in model["components"]] == [
            (n, role) for n in ("transform", "scale", "lr")
        ]
        assert [each["name"] for each in model["tables"]] == [table]
        assert f"example.{table}" in fedflow(site, "model", "show", vertical)
    assert ("lr", "loss") in [
        (score["component"], score["name"]) for score in sites[0].get(f"/models/{vertical}")["scores"]
    ]
    assert fedflow(sites[0], "model", "list", "--limit", 1).endswith("1 of 2 models\n")


def test_an_archive_holds_no_row_and_nothing_of_another_party(hosts_share):
    assert sorted(hosts_share) == [
        "job.json",
        "manifest.json",
        *(f"models/host-10000/{name}.json" for name in ("lr", "scale", "transform")),
    ]
    text = b"".join(hosts_share.values()).decode()
    ids = [line.split(",")[0] for line in (EXAMPLES / "example.shop.csv").read_text().splitlines()[1:]]
    assert "shop" in text
    assert not [secret for secret in ("lender", "defaulted", *(f'"{each}"' for each in ids)) if secret in text]


def test_an_imported_model_predicts_as_before_and_still_needs_its_grants(sites, vertical, tmp_path):
    guest, host = sites

    def scores(job_id):
        return sorted(guest.get(f"/jobs/{finish(sites, job_id)}/tasks/lr/outputs/data", limit=1000)["rows"])

    before = scores(predict(guest, vertical))
    for site in sites:
        fedflow(site, "model", "export", vertical, "-o", tmp_path / f"{site.party}.zip")
        remove(site, vertical)
        assert not list(site.home.root.glob(f"models/{vertical}"))
        assert fedflow(site, "model", "import", tmp_path / f"{site.party}.zip").startswith("Imported")
        assert "already" in fedflow(site, "model", "import", tmp_path / f"{site.party}.zip")
        assert site.get("/audit", action="model.import")["total"] == 1
        assert site.get("/audit", action="model.export")["items"][0]["details"]["job_id"] == vertical
    host.call("POST", "/retention", json={"keep_logs_days": 0, "keep_intermediate_days": 0})
    assert vertical in json.dumps(host.get("/tables/example/shop/erasure")["models"])

    (grant,) = (each for each in host.get("/grants")["items"] if each["name"] == "shop")
    host.call("DELETE", f"/grants/{grant['grant_id']}")
    host.upload("example.later", (EXAMPLES / "example.shop.csv").read_text())
    job_id = predict(guest, vertical, "later")
    (asked,) = wait_for(lambda: host.get("/approvals")["items"], "the host to ask its owner")
    assert [table["name"] for table in asked["tables"] if table["problem"]] == ["shop"]
    host.grant("example.shop", guest.party)
    assert len(before) > 100
    assert scores(job_id) == before


def test_a_share_of_another_run_is_neither_put_over_the_model_nor_used(sites, vertical, hosts_share):
    guest, host = sites
    stale = edited(hosts_share, lambda training: training.update(run=1))
    assert host.http.put(f"{host.url}/api/v1/model-archive", data=stale).status_code == 409
    remove(host, vertical)
    host.call("PUT", "/model-archive", data=stale)
    assert guest.wait(finish(sites, predict(guest, vertical), "failed"))["cause"]["code"] == "model_missing"
    remove(host, vertical)
    host.call("PUT", "/model-archive", data=zipped(hosts_share))


def test_a_bad_archive_is_refused_with_its_cause_and_leaves_nothing(fresh, hosts_share, monkeypatch):
    site, http = fresh(10000)
    files, lr = hosts_share, "models/host-10000/lr.json"
    without_lr = {name: data for name, data in files.items() if name != lr}
    monkeypatch.setattr(model_archive, "MAX_BYTES", 2**20)
    bad = [
        (b"", "cut short"),
        (zipped(files)[:-30], "cut short"),
        (zipped(files | {lr: files[lr] + b" "}), "does not have the digest"),
        (zipped(without_lr), "not in both"),
        (resealed(without_lr), "not those that job.json lists"),
        (resealed(files | {"../outside.json": b"{}"}), "no name of a model's file"),
        (resealed(files | {lr: b"\x80\x04N."}), "not a JSON object"),
        (resealed(files | {lr: b'{"intercept": 1e999}'}), "finite numbers"),
        (resealed(files | {lr: b" " * 2**20}), "at most 1 MB"),
        (bytes(2**20 + 1), "at most 1 MB"),
        (resealed(files, version=2), "Upgrade fedflow"),
        (zipped({"define/define_meta.yaml": "", "variables/data/pipeline/pipeline/Pipeline": ""}), "FATE's own"),
        (edited(files, lambda t: t.update(party=9999)), "the site of party 9999"),
        (edited(files, lambda t: t.update(job_id="../outside")), "training.job_id"),
        (edited(files, lambda t: t["tasks"][0].update(tables={"../outside": 1})), "training.tasks.0.tables"),
        (edited(files, lambda t: t["tasks"].pop(0)), "tasks are not those of its plan"),
        (edited(files, lambda t: t["documents"]["plan"]["components"][-1].update(module_version=99)), "version 99"),
    ]
    head = audit.head(site.db)
    for content, cause in bad:
        reply = http.put("/api/v1/model-archive", data=content)
        assert reply.status_code in (400, 413), cause
        assert cause in reply.json["error"]["message"]
    assert http.get("/api/v1/jobs").json["total"] == 0
    assert audit.head(site.db) == head
    assert not [*site.home.root.glob("models/**/*"), *site.home.root.parent.rglob("outside*")]


def test_an_import_that_cannot_write_leaves_nothing_and_a_repeat_puts_back_what_is_lost(
    fresh, hosts_share, vertical, monkeypatch
):
    site, http = fresh(10000)
    checked, publish = model_transfer.check(site, [zipped(hosts_share)]), model_transfer.publish

    def full_at_last(path):
        if path.parent.name == "lr":
            raise OSError(28, "No space left on device")
        return publish(path)

    with monkeypatch.context() as patch:
        patch.setattr(model_transfer, "publish", full_at_last)
        with pytest.raises(OSError, match="No space"):
            model_transfer.store(site, *checked)
    assert http.get("/api/v1/models").json["total"] == 0
    assert not list(site.home.root.glob("models/**/*.json"))
    assert http.put("/api/v1/model-archive", data=zipped(hosts_share)).status_code == 201
    assert [table["name"] for table in http.get(f"/api/v1/models/{vertical}").json["tables"]] == ["shop"]
    next(site.home.root.glob("models/**/lr/*.json")).unlink()
    assert "is missing" in http.get(f"/api/v1/models/{vertical}/archive").text
    assert http.put("/api/v1/model-archive", data=zipped(hosts_share)).status_code == 201
    assert entries(http.get(f"/api/v1/models/{vertical}/archive").data) == hosts_share
    for path in ("", "/tasks", "/results", "/report", "/tasks/lr/log"):
        assert http.get(f"/api/v1/jobs/{vertical}{path}").status_code == 200, path
    assert "removed" in http.get(f"/api/v1/jobs/{vertical}/tasks/scale/outputs/data").json["error"]["message"]


def test_horizontal_weights_give_the_scores_of_the_model_and_run_no_formula(sites, vertical, horizontal, tmp_path):
    guest, host = sites
    fedflow(host, "model", "weights", horizontal, "-o", tmp_path / "weights.json")
    weights = {row["feature"]: row["weight"] for row in json.loads((tmp_path / "weights.json").read_text())["weights"]}
    _, *rows = csv.reader(io.StringIO(fetch(guest, f"/models/{horizontal}/weights").text))
    assert {name: float(value) for name, value in rows} == {
        n.replace(FORMULA, f"'{FORMULA}"): w for n, w in weights.items()
    }
    assert FORMULA in weights

    def first_row(component):
        page = guest.get(f"/jobs/{horizontal}/tasks/{component}/outputs/data", limit=1)
        return dict(zip(page["columns"], page["rows"][0], strict=True))

    (source,) = example("homo_lr")[1]["components"]["lr"]["input"]["data"]["train_data"]
    cells = first_row(source.partition(".")[0]) | {"(intercept)": 1}
    score = 1 / (1 + math.exp(-sum(weight * cells[name] for name, weight in weights.items())))
    assert first_row("lr")["predict_score"] == pytest.approx(score)
    assert "vertical model is split" in fetch(guest, f"/models/{vertical}/weights").text


def test_fates_tags_are_described_job_tags_that_many_models_carry(sites, vertical, horizontal):
    guest = sites[0]
    assert fate(guest, "tag/create", tag_name="best", tag_desc="of March")["retcode"] == 0
    assert "exists" in fate(guest, "tag/create", tag_name="best")["retmsg"]
    for job_id in (vertical, horizontal):
        fate(guest, "model_tag/create", job_id=job_id, tag_name="best")
    fate(guest, "tag/update", tag_name="best", new_tag_name="good")
    described = {"name": "good", "description": "of March"}
    assert fate(guest, "tag/list")["data"]["tags"] == [described | {"model_count": 2}]
    assert fate(guest, "tag/retrieve", tag_name="oo")["data"]["tags"] == [described]
    fate(guest, "model_tag/remove", job_id=vertical, tag_name="good")
    assert fate(guest, "model_tag/retrieve", job_id=horizontal)["data"] == {"count": 1, "tags": [described]}
    carrying = fate(guest, "tag/retrieve", tag_name="good", with_model=True)["data"]["models"]
    assert [model["model_version"] for model in carrying] == [horizontal]
    assert [model["job_id"] for model in guest.get("/models", tag="good")["items"]] == [horizontal]
    fate(guest, "tag/destroy", tag_name="good")
    assert (guest.job(horizontal)["tags"], fate(guest, "tag/list")["data"]["tags"]) == ([], [])


def test_fates_export_and_import_carry_a_deployed_version_to_a_new_home(sites, horizontal, fresh):
    guest, (_, http) = sites[0], fresh(9999)
    dsl = fate(guest, "get/predict/dsl", model_version=horizontal)["data"]
    assert "absent" in fate(guest, "deploy", model_version=horizontal, cpn_list=["absent"])["data"]
    assert fate(guest, "deploy", model_version=horizontal, dsl=json.dumps(dsl))["retcode"] == 0
    del dsl["components"]["reader"]
    version = fate(guest, "deploy", model_version=horizontal, cpn_list=list(dsl["components"]))["data"]["model_version"]
    wanted = {"model_version": version, "role": "guest", "party_id": 9999}
    assert guest.http.get(f"{guest.url}/v1/model/export", json=wanted | {"party_id": 10000}).status_code == 404
    content = guest.http.get(f"{guest.url}/v1/model/export", json=wanted).content

    def send(**changes):
        return http.post("/v1/model/import", data=wanted | changes | {"file": (io.BytesIO(content), "model.zip")}).json

    assert "another model" in send(model_version="1" * 25)["retmsg"]
    assert "whole version" in fate(guest, "query", model_version=horizontal[-8:])["retmsg"]
    assert send()["retcode"] == 0
    assert http.post("/v1/model/get/predict/dsl", json={"model_version": version}).json["data"] == dsl
    found = http.post("/v1/model/query", json=wanted | {"query_filters": ["parent", "party_id"]}).json["data"]
    assert found == [{"f_parent": False, "f_party_id": "9999"}]


def test_a_deployed_version_can_be_removed_once_no_tag_names_it(sites, horizontal):
    guest = sites[0]
    version = guest.call("POST", f"/models/{horizontal}/deploy", json={})["model_version"]
    guest.call("PUT", "/model-tags/live", json={"model_version": version})
    assert "the model tag live" in guest.http.delete(f"{guest.url}/api/v1/models/{version}").text
    guest.call("DELETE", "/model-tags/live")
    assert version not in guest.call("DELETE", f"/models/{version}")["deployments"]
    assert guest.http.delete(f"{guest.url}/api/v1/models/{horizontal}").status_code == 404
