import csv
import gzip
import http.server
import json
import os
import pty
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from fedflow.cli import files
from fedflow.rest import Rest
from fedflow.runtime.table import read_parquet
from fedflow.spec.errors import NotFound
from tests import sites

EXAMPLES = Path(__file__).parents[2] / "conf/examples"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with sites.standalone(tmp_path_factory.mktemp("site"), slots=1) as server:
        yield server


@pytest.fixture
def user(shell, server):
    # A proxy meant for the internet must not be asked for loopback. This one cannot even be parsed.
    return shell.having(FEDFLOW_HOME=server.home.root, http_proxy="http://[", no_proxy="")


def _probe(shell, **parameters):
    conf, dsl = sites.probe_job(**parameters)
    (shell.folder / "conf.json").write_text(json.dumps({**conf, "dsl": dsl}))
    return "conf.json"


def _line_with(stream, words):
    return next(line for line in stream if words in line)


def test_every_example_job_runs_as_it_is(user, server):
    assert len(user.json("upload", *EXAMPLES.glob("*.csv"))["items"]) == 3
    with Rest(server.home) as client:
        ids = [client.submit(*files.read_job(conf, None))["job_id"] for conf in EXAMPLES.glob("*_conf.json")]
    assert [server.wait(job_id)["cause"] for job_id in ids] == [None] * 4


def test_a_failed_job_exits_non_zero_with_its_cause_and_advice(user):
    result = user.run("submit", "-c", _probe(user, per_host={"fail_attempts": 9}), "--wait", "--json", code=1)
    assert json.loads(result.stdout)["state"] == "failed"
    assert "Cause: probe_0 on host 10000" in result.stderr and "Fix: Lower fail_attempts" in result.stderr


def test_an_invalid_job_is_refused_with_every_fault(user):
    faults = user.error("submit", "-c", _probe(user, secnds=1, rounds=-1))["faults"]
    assert {fault["path"].rpartition(".")[2] for fault in faults} == {"secnds", "rounds"}


def test_a_queued_job_says_why_and_goes_on_after_ctrl_c(user, server):
    ahead = server.submit(*sites.probe_job(seconds=600))
    try:
        with user.start("submit", "-c", _probe(user), "--wait") as waiting:
            job_id = _line_with(waiting.stdout, "Submitted").split()[-1]
            assert "slots free" in _line_with(waiting.stdout, "Reason")
            waiting.send_signal(signal.SIGINT)
            _, err = waiting.communicate()
        assert waiting.returncode == 130 and f"job {job_id} goes on" in err
        assert user.json("wait", job_id, "--timeout", 0, code=124)["state"] == "waiting"
    finally:
        assert user.json("stop", ahead)["stopped"]
    assert server.wait(job_id)["state"] == "success"


def test_a_terminal_gets_progress_that_is_redrawn(user):
    ours, theirs = pty.openpty()
    with user.having(TERM="xterm").start("submit", "-c", _probe(user), "--wait", stdout=theirs) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while data := terminal.read(4096):
                shown += data
    assert process.returncode == 0
    assert b"\x1b[2K" in shown and b"probe_0  Probe  success" in shown


def test_a_tables_text_is_shown_harmlessly_and_downloaded_whole(user):
    text = "[bold]\x1b[31mred\u202e"
    user.run("upload", "-", "--table", "my.notes", stdin=f"id,note,n\n007,{text},1\n")
    assert r"[bold]\x1b[31mred\u202e" in user.run("table", "show", "my.notes").stdout
    user.run("table", "download", "my.notes")
    saved = (user.folder / "my.notes.csv").read_text("utf-8-sig")
    assert list(csv.reader(saved.splitlines()))[1] == ["007", text, "1"]
    assert "--force" in user.error("table", "download", "my.notes")["message"]


def test_a_large_upload_to_a_taken_name_is_told_to_use_drop(user, server):
    server.upload("my.taken", "id,x\na,1\n")
    (user.folder / "my.taken.csv").write_text("id,x\n" + "a,1\n" * 5_000_000)
    assert "--drop" in user.error("upload", "my.taken.csv")["message"]


def test_the_client_raises_the_sites_own_errors(server):
    with Rest(server.url) as client, pytest.raises(NotFound, match=r"no\.such"):
        client.get("tables", "no", "such")


def test_a_submit_whose_reply_is_lost_makes_one_job(server):
    replies = []

    class LosesFirstReply(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            headers = {name: self.headers[name] for name in ("Content-Type", "Idempotency-Key")}
            body = self.rfile.read(int(self.headers["Content-Length"]))
            replies.append(server.http.post(server.url + self.path, data=body, headers=headers))
            if len(replies) > 1:
                self.send_response(replies[-1].status_code)
                self.end_headers()
                self.wfile.write(replies[-1].content)

    with http.server.HTTPServer(("127.0.0.1", 0), LosesFirstReply) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        with Rest(f"http://127.0.0.1:{relay.server_port}") as client:
            job_id = client.submit(*sites.probe_job())["job_id"]
        relay.shutdown()
    assert [(r.status_code, r.json()["job_id"]) for r in replies] == [(201, job_id), (200, job_id)]


def test_a_paired_site_wants_its_token_and_followers_ride_out_its_restart(shell, tmp_path):
    with sites.running(sites.Server(tmp_path / "site", 9999)) as (server,):
        remote = shell.having(FEDFLOW_URL=server.url)
        assert remote.error("list", code=4)["code"] == "unauthorized"
        assert remote.having(FEDFLOW_TOKEN=server.home.token.read_text()).json("party", "card") == server.card

        job_id = server.submit(*sites.probe_job(hosts=(), seconds=600))
        local = shell.having(FEDFLOW_HOME=server.home.root)
        with local.start("wait", job_id) as waiting, local.start("logs", job_id, "--follow", "--json") as following:
            try:
                _line_with(waiting.stdout, "probe_0: running")
                first = json.loads(following.stdout.readline())["text"]
                server.stop()
                _line_with(waiting.stdout, "not answering")
                server.start().call("POST", f"/jobs/{job_id}/stop")
                assert "canceled" in waiting.stderr.read() and waiting.wait() == 1
                rest = [json.loads(line)["text"] for line in following.stdout]
                assert following.wait() == 0
            finally:
                waiting.kill()
                following.kill()
        assert "".join([first, *rest]) == server.get(f"/jobs/{job_id}/tasks/probe_0/log")["text"]


def test_a_terminal_sees_a_gzipped_upload_move_and_the_table_comes_back_as_parquet(user):
    (user.folder / "my.packed.csv.gz").write_bytes(gzip.compress(b"id,x\n007,1\n"))
    ours, theirs = pty.openpty()
    with user.having(TERM="xterm").start("upload", "my.packed.csv.gz", stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while data := terminal.read(4096):
                shown += data
        assert "Uploaded my.packed: 1 row" in process.stdout.read()
    assert b"Sending my.packed.csv.gz" in shown and b"Checking the rows" in shown
    user.run("table", "download", "my.packed", "--format", "parquet")
    assert read_parquet(user.folder / "my.packed.parquet").rows.to_pydict() == {"id": ["007"], "x": [1]}
