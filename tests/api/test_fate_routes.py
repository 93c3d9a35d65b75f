import io
import json
import tarfile
from urllib.parse import quote

import pytest

from fedflow.spec.attempt import Output
from fedflow.spec.states import State


def call(served, route, **body):
    reply = served.http.post(f"/v1/{route}", json=body)
    assert reply.status_code == 200
    return reply.json


def upload(served, text=b"id,x\na,1\nb,2\n", end=b"\r\n--CUT--\r\n", **options):
    """As FATE's client does it."""
    given = {"file": "/nowhere/t.csv", "head": 1, "partition": 4, "namespace": "demo", "table_name": "a+b=c&d"}
    body = b'--CUT\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\n' + text + end
    query = quote(json.dumps({**given, "verbose": 0, "drop": 0, **options}))
    return served.http.post(
        f"/v1/data/upload?{query}", data=body, content_type="multipart/form-data; boundary=CUT"
    ).json


def test_a_job_is_submitted_queried_and_stopped(alone, probe):
    probe["conf"]["component_parameters"]["common"] = {"absent_0": {"x": 1}}
    reply = call(alone, "job/submit", job_runtime_conf=probe["conf"], job_dsl=probe["dsl"])
    job_id, data = reply["jobId"], reply["data"]
    assert data["model_info"] == {"model_id": "guest-9999#host-10000#model", "model_version": job_id}
    assert "absent_0" in data["notes"][0]
    assert json.loads((alone.site.home.root / data["dsl_path"]).read_text()) == probe["dsl"]
    assert len(call(alone, "job/query", job_id=job_id)["data"]) == 2
    assert call(alone, "job/query", job_id=job_id, status="success")["data"] == []
    assert call(alone, "job/query", job_id="1") == {"retcode": 0, "retmsg": "no job could be found", "data": []}
    alone.succeed(job_id)
    assert "stays success" in call(alone, "job/stop", job_id=job_id)["retmsg"]
    (record,) = call(alone, "job/query", job_id=job_id, role="host", party_id="10000")["data"]
    assert (record["f_status"], record["f_party_id"], record["f_elapsed"]) == ("success", "10000", 2000)


def test_errors_come_with_status_200_and_name_every_fault(alone, probe):
    del probe["conf"]["initiator"]
    probe["dsl"]["components"]["probe_0"]["module"] = "Prob"
    reply = call(alone, "job/submit", job_runtime_conf=probe["conf"], job_dsl=probe["dsl"])
    assert reply["retcode"] == 100
    assert "conf.initiator" in reply["retmsg"]
    assert "dsl.components.probe_0.module" in reply["retmsg"]
    assert call(alone, "job/stop", job_id="1")["retcode"] == 101
    assert "job_id:" in call(alone, "job/query", job_id="\ud800")["retmsg"]
    assert "does not offer POST /v1/model/load" in call(alone, "model/load")["retmsg"]
    assert "not valid JSON" in alone.http.post("/v1/job/submit", data="{").json["retmsg"]


@pytest.mark.parametrize("party", [None, 9999])
def test_an_upload_is_a_finished_job_that_both_faces_can_show(serve, party):
    served = serve(party)
    reply = upload(served)
    job_id = reply["jobId"]
    assert any(note.startswith("partition:") for note in reply["data"]["notes"])
    assert call(served, "job/query", job_id=job_id, role="local", party_id=0)["data"][0]["f_status"] == "success"
    assert served.http.get("/api/v1/tables/demo/a+b=c&d").json["rows"] == 2
    job = served.http.get(f"/api/v1/jobs/{job_id}").json
    assert (job["state"], job["progress"], job["components"][0]["module"]) == ("success", 100, "Upload")
    assert served.http.get(f"/api/v1/jobs/{job_id}/tasks/upload_0").json["parameters"]["name"] == "a+b=c&d"
    assert served.http.post(f"/api/v1/models/{job_id}/deploy").status_code == 400
    assert len(served.uploads()) == 1


def test_upload_options_are_honoured_as_json_or_as_a_plain_query(alone):
    assert upload(alone, b"a|1\na|2\n", head=0, id_delimiter="|", extend_sid=True, table_name="t")["retcode"] == 0
    assert [row[1:] for row in alone.http.get("/api/v1/tables/demo/t/rows").json["rows"]] == [["a", 1], ["a", 2]]
    assert "drop" in upload(alone, table_name="t")["retmsg"]
    file = {"file": (io.BytesIO(b"id,x\nz,9\n"), "t.csv")}
    assert alone.http.post("/v1/data/upload?namespace=demo&table_name=t&drop=1", data=file).json["retcode"] == 0
    assert alone.http.get("/api/v1/tables/demo/t/rows").json["rows"] == [["z", 9]]


def test_a_refused_upload_says_why_and_leaves_nothing(alone):
    for name, value in {"with_meta": True, "auto_increasing_sid": 1, "use_local_data": 0, "hed": 1}.items():
        assert f"{name}:" in upload(alone, **{name: value})["retmsg"]
    assert "line 3" in upload(alone, b"id,x\na,1\nb\n")["retmsg"].lower()
    assert "not a whole multipart form" in upload(alone, end=b"")["retmsg"]
    assert "Send one file" in call(alone, "data/upload", file="t.csv", use_local_data=0)["retmsg"]
    assert (alone.uploads(), alone.http.get("/api/v1/jobs").json["total"]) == ([], 0)


def test_a_components_tables_and_summary_come_in_fates_shapes(alone, probe):
    alone.upload("t", "id,x\n" + "".join(f"r{n},{n}\n" for n in range(150)))
    job_id = alone.submit(probe)
    where = {"job_id": job_id, "component_name": "probe_0", "role": "guest", "party_id": "9999"}
    assert call(alone, "tracking/component/output/data", **where) == {"retcode": 0, "retmsg": "no data", "data": []}
    assert call(alone, "tracking/component/summary/download", **where)["retcode"] == 101
    alone.set_attempts(
        job_id, "probe_0", state=State.SUCCESS, outputs=(Output("data", "table", alone.file_of("t"), 150),)
    )
    alone.write("summary", job_id, "probe_0", b'{"auc": 0.5}')
    assert call(alone, "tracking/component/summary/download", **where)["data"] == {"auc": 0.5}
    reply = call(alone, "tracking/component/output/data", **where)
    assert (reply["meta"], len(reply["data"][0])) == ({"header": [["id", "x"]], "total": [150], "names": ["data"]}, 100)
    for limit, rows in ((-1, 150), (2, 2)):
        packed = alone.http.get("/v1/tracking/component/output/data/download", json={**where, "limit": limit})
        with tarfile.open(fileobj=io.BytesIO(packed.data), mode="r:gz") as archive:
            assert len(archive.extractfile("data.csv").read().splitlines()) == 1 + rows
            assert json.load(archive.extractfile("data.meta")) == {"header": ["id", "x"]}


def test_a_deployed_version_can_be_predicted_with(alone, pipeline):
    alone.upload("guest")
    alone.upload("host")
    trained = call(alone, "job/submit", job_runtime_conf=pipeline["conf"], job_dsl=pipeline["dsl"])
    alone.succeed(trained["jobId"])
    model = trained["data"]["model_info"]
    deployed = call(alone, "model/deploy", **model, cpn_list=["reader_0", "transform_0"], components_checkpoint={})
    assert deployed["data"]["host"] == {"10000": 0}
    common = {"job_type": "predict", **model, "model_version": deployed["data"]["model_version"]}
    predict = call(alone, "job/submit", job_runtime_conf={**pipeline["conf"], "job_parameters": {"common": common}})
    record = call(alone, "job/query", job_id=predict["jobId"])["data"][0]
    assert record["f_train_runtime_conf"] == pipeline["conf"]
    assert call(alone, "model/deploy", **model, predict_dsl=record["f_dsl"])["retcode"] == 0
    assert "components_checkpoint" in call(alone, "model/deploy", **model, components_checkpoint={"a": 1})["retmsg"]
