"""Requests signed as FATE's client signs them. tests/fate_client has the client itself."""

import hmac
import json
import time
import uuid
from base64 import b64encode

import pytest

from fedflow.server.app import create_app

QUERY, UPLOAD = "/v1/job/query", "/v1/data/upload?namespace=demo&table_name=t"
BODY = b'{"job_id": "1"}'
FORM = "multipart/form-data; boundary=edge"
FILE = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\nid,x\na,1\nb,2\n\r\n'
DROP = b'--edge\r\nContent-Disposition: form-data; name="drop"\r\n\r\n1\r\n'
END = b"--edge--\r\n"


@pytest.fixture
def paired(serve):
    return serve(9999)


def add(served, name="ada", role="submitter", **more):
    return served.http.post("/api/v1/tokens", json={"name": name, "role": role, "signing": True} | more).json


def sign(token, path=QUERY, body=BODY, form=b"", ahead=0):
    start = {"TIMESTAMP": str(round((time.time() + ahead) * 1000)), "NONCE": uuid.uuid4().hex, "APP_KEY": token["name"]}
    text = b"\n".join([*(value.encode() for value in start.values()), path.encode(), body, form])
    return start | {"SIGNATURE": b64encode(hmac.digest(token["secret_key"].encode(), text, "sha1")).decode()}


def send(served, headers, path=QUERY, body=BODY, content_type="application/json"):
    return served.http.application.test_client().post(path, data=body, headers=headers, content_type=content_type)


def test_a_signed_request_is_served_once_by_whichever_process_gets_it(paired):
    headers = sign(add(paired))
    assert send(paired, headers).status_code == 200
    again = create_app(paired.site).test_client().post(QUERY, data=BODY, headers=headers)
    assert (again.status_code, "received before" in again.json["retmsg"]) == (401, True)


def test_a_change_to_any_signed_part_is_refused_and_uses_up_nothing(paired):
    ada, _ = add(paired), add(paired, "bob")
    headers = sign(ada)
    later = str(int(headers["TIMESTAMP"]) + 1)
    changed = [{"NONCE": "other"}, {"APP_KEY": "bob"}, {"APP_KEY": "../x"}, {"TIMESTAMP": later}, {"TIMESTAMP": "nan"}]
    replies = [send(paired, headers | change) for change in [*changed, {"SIGNATURE": "é"}]]
    replies += [send(paired, headers, path="/v1/job/stop"), send(paired, headers, body=b'{"job_id": "2"}')]
    replies += [send(paired, sign(ada, body=b""), content_type=FORM)]  # a body cannot hide behind a content type
    assert [reply.status_code for reply in replies] == [401] * 9
    assert send(paired, headers).status_code == 200


def test_the_clocks_may_differ_by_a_minute(paired):
    ada = add(paired)
    assert [send(paired, sign(ada, ahead=ahead)).status_code for ahead in (-90, -30, 30, 90)] == [401, 200, 200, 401]
    assert "behind the site's clock" in send(paired, sign(ada, ahead=-90)).json["retmsg"]


def test_a_forms_fields_are_signed_and_none_can_follow_its_file(paired):
    ada = add(paired)

    def upload(body, form=b""):
        return send(paired, sign(ada, UPLOAD, b"", form), UPLOAD, body + END, FORM).json

    assert upload(FILE)["retcode"] == 0
    assert upload(DROP + FILE)["retcode"] == 401
    long_file = FILE.replace(b"b,2\n", b"".join(b"row%d,2\n" % number for number in range(60_000)))
    for file in (FILE, long_file):
        assert "must come before the file" in upload(file + DROP)["retmsg"]
    assert upload(DROP + long_file, b"drop=1")["retcode"] == 0
    assert paired.http.get("/api/v1/tables/demo/t").json["rows"] == 60_001


def test_a_secret_key_is_private_separate_from_its_token_and_ends_with_it(paired, monkeypatch):
    ada, brief, plain = add(paired), add(paired, "brief", days=1), add(paired, "plain", signing=False)
    path = paired.site.home.secret_key("ada")
    assert (path.parent.name, path.stat().st_mode & 0o777, plain["secret_key"]) == ("keys", 0o600, None)
    assert not any(ada["secret_key"].encode() in file.read_bytes() for file in paired.site.home.root.glob("*.db*"))
    assert send(paired, {"Authorization": f"Bearer {ada['secret_key']}"}).status_code == 401
    for wrong in (ada | {"secret_key": ada["token"]}, plain | {"secret_key": ""}):
        assert send(paired, sign(wrong)).status_code == 401

    paired.http.delete("/api/v1/tokens/ada")
    assert (send(paired, sign(ada)).status_code, path.exists()) == (401, False)
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert "brief is expired" in send(paired, sign(brief)).json["retmsg"]


def test_a_signature_has_its_tokens_role_and_counts_on_fates_routes_only(paired):
    eve, root = add(paired, "eve", "viewer"), add(paired, "root", "admin")
    assert send(paired, sign(eve)).status_code == 200
    assert send(paired, sign(eve, "/v1/job/stop"), "/v1/job/stop").status_code == 403
    body = json.dumps({"name": "new", "role": "admin"}).encode()
    assert send(paired, sign(root, "/api/v1/tokens", body), "/api/v1/tokens", body).status_code == 401


def test_wrong_signatures_are_audited_and_slowed_but_lock_nobody_out(paired):
    ada = add(paired)
    statuses = [send(paired, sign(ada | {"secret_key": "guess"})).status_code for _ in range(15)]
    assert (statuses[:10], statuses[-1]) == ([401] * 10, 429)
    assert send(paired, sign(ada)).status_code == 200
    failures = [entry for entry in paired.http.get("/api/v1/audit").json["items"] if entry["action"] == "sign_in.fail"]
    assert [entry["details"]["name"] for entry in failures] == ["ada"] * 10


def test_a_standalone_site_ignores_the_keys_left_in_a_clients_settings(alone):
    assert send(alone, sign({"name": "old", "secret_key": "old"})).status_code == 200


def test_fate_2s_client_is_told_what_to_use_even_without_a_credential(paired):
    reply = send(paired, {}, "/v2/job/submit")
    assert (reply.status_code, "fate_client 1.11" in reply.json["message"]) == (404, True)
