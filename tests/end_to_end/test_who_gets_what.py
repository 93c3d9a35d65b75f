"""What viewers, tasks, strangers and parties outside a job can get from two real sites."""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from fedflow.api.face import ROUTES
from fedflow.federation import identity
from fedflow.spec import frames
from tests.sites import Server, misbehaving_job, probe_job, running, wait_for

PASSWORDS = {"peer proxy": "pw-of-the-proxy", "webhook": "pw-of-the-hook", "cloud": "pw-of-the-cloud"}
OUTSIDER = 7


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The guest dials the host, whose proxy and webhook refuse it. Both pin the outsider, and neither the stranger."""
    folder = tmp_path_factory.mktemp("people")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{deaf.getsockname()[1]}"
        guest = Server(folder / "guest", 9999, extra_modules=True, stop_grace_seconds=0.1)
        host = Server(
            folder / "host",
            10000,
            extra_modules=True,
            stop_grace_seconds=0.1,
            peer_proxy=f"http://me:{PASSWORDS['peer proxy']}@{nowhere}",
            webhook_urls=f"http://me:{PASSWORDS['webhook']}@{nowhere}/hook",
        )
        host.variables |= {"CLOUD_KEY": PASSWORDS["cloud"], "FEDFLOW_MODULE_COLOUR": "green"}
        host.variables["FEDFLOW_TOKEN"] = host.home.token.read_text().strip()
        outsider, stranger = Server(folder / "outsider", OUTSIDER), Server(folder / "stranger", 8)
        for site, other in ((guest, host), (host, guest)):
            site.trust(other.card)
            site.trust(outsider.card | {"address": None})
        with running(guest, host):
            yield guest, host, outsider, stranger
        outsider.close()
        stranger.close()


@pytest.fixture(scope="module")
def live_job(world):
    """It runs on, with one letter that the host has stored and not read."""
    guest, host, *_ = world
    job_id = guest.submit(*misbehaving_job({"act": "chat", "file": "absent"}, {"act": "sleep"}))
    host.wait_until_working(job_id)
    wait_for(lambda: mail(host) and not mail(guest), "the letter")
    for site in (guest, host):
        wait_for(lambda site=site: {task["state"] for task in site.tasks(job_id)} == {"running"}, "the reports")
    return job_id


def mail(site):
    with suppress(FileNotFoundError):
        return {path.name: path.read_bytes() for path in site.home.mail.glob("*/*[0-9]")}


def test_the_command_makes_lists_and_revokes_a_token(world):
    guest = world[0]

    def run(*words, **variables):
        command = [sys.executable, "-m", "fedflow", "token", *words]
        variables = os.environ | {"FEDFLOW_HOME": str(guest.home.root)} | variables
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)

    as_ada = {"FEDFLOW_URL": guest.url, "FEDFLOW_TOKEN": run("add", "ada", "--role", "admin", "--days", "1").stdout}
    assert re.search(r"ada +admin +active +\S+ \S+ UTC +operator", run("list", **as_ada).stdout)
    assert run("revoke", "ada").returncode == 0
    refused = run("list", **as_ada)
    assert (refused.returncode, "ada is revoked" in refused.stderr) == (4, True)


def test_no_route_shows_a_viewer_a_cell(world):
    guest, cells = world[0], ("4711x", "987654")
    guest.upload("ward.rows", f"id,x,y\na,{cells[1]},1\nb,2,{cells[0]}\n", grant=False)
    guest.upload("ward.clean", f"id,x\na,{cells[1]}\nb,2\n", grant=False)
    dsl, earlier = {"components": {}}, None
    steps = {"read": "Reader", "cast": "DataTransform", "describe": "DataStatistics", "scale": "FeatureScale"}
    for name, module in steps.items():
        source = {"input": {"data": {"data": [f"{earlier}.data"]}}} if earlier else {}
        dsl["components"][earlier := name] = {"module": module, "output": {"data": ["data"]}, **source}
    conf, job_ids = probe_job(hosts=[])[0], []
    for table in ("rows", "clean"):
        common = {"read": {"table": {"namespace": "ward", "name": table}}, "scale": {"method": "min_max_scale"}}
        job_ids.append(guest.submit(conf | {"component_parameters": {"common": common}}, dsl))
    assert [guest.wait(job_id)["state"] for job_id in job_ids] == ["failed", "success"]

    paths = {
        route.path.format(job_id=job_id, component=component, namespace="ward", name="rows")
        for route in ROUTES
        if route.method == "GET" and route.needs == "viewer"
        if set(route.variables) <= {"job_id", "component", "namespace", "name"}
        for job_id, component in zip(job_ids, ("cast", "scale"), strict=True)
    }

    def seen_by(role, paths):
        secret = guest.call("POST", "/tokens", json={"name": role, "role": role})["token"]
        headers = {"Authorization": f"Bearer {secret}"}
        texts = [guest.http.get(guest.url + path, headers=headers).text for path in paths]
        texts.append(guest.http.post(f"{guest.url}/v1/job/query", json={"job_id": job_ids[0]}, headers=headers).text)
        return [cell for cell in cells if re.search(rf"(?<![\w.]){cell}(?!\w)", "".join(texts))]

    assert seen_by("submitter", [path for path in paths if path.endswith("/results")]) == list(cells)
    assert seen_by("viewer", paths) == []


def test_no_secret_reaches_a_log_a_job_folder_the_database_or_a_task(world, live_job):
    host = world[1]
    token = host.call("POST", "/tokens", json={"name": "kim", "role": "viewer"})["token"]
    ticket = host.call("POST", "/session/tickets")["ticket"]
    (session,) = host.http.post(f"{host.url}/api/v1/session", json={"ticket": ticket}).cookies.values()
    host.call("DELETE", "/tokens/kim")
    assert host.http.post(f"{host.url}/api/v1/session", json={"token": token}).status_code == 401
    wait_for(lambda: host.get("/webhooks")["items"][0]["failures"], "the webhook to fail")

    secrets = {**PASSWORDS, "token": token, "ticket": ticket, "session": session}
    for path in host.home.keys.iterdir():
        text = path.read_text("ascii", "replace")
        if path.suffix in (".token", ".secret"):
            secrets[path.suffix] = text.strip()
        elif key := re.search(r"PRIVATE KEY-----\n(.+)", text):
            secrets[path.name] = key[1]
    assert {".token", ".secret", "identity.pem"} <= set(secrets)

    files = [host.log, *(path for path in host.home.root.rglob("*") if host.home.keys not in path.parents)]
    places = {str(path): path.read_bytes() for path in files if path.is_file()}
    places |= {str(task): json.dumps([task.environ(), task.cmdline()]).encode() for task in host.attempt_processes()}
    assert [(name, place) for name, s in secrets.items() for place, data in places.items() if s.encode() in data] == []
    assert {task.environ()["FEDFLOW_MODULE_COLOUR"] for task in host.attempt_processes()} == {"green"}


class Link:
    def __init__(self, connection, file):
        self.connection, self.file, self.heard = connection, file, []

    def send(self, header, body=b""):
        self.connection.sendall(frames.head(header, len(body)) + body)

    def next(self, op):
        while True:
            if not (prefix := self.file.read(frames.PREFIX.size)):
                raise ConnectionResetError
            header, _ = (self.file.read(size) for size in frames.sizes(prefix))
            self.heard.append(json.loads(header))
            if self.heard[-1]["op"] == op:
                return self.heard[-1]

    def let_a_tick_pass(self):
        """A tick refuses an unknown job before it stores anything, so it takes a second refusal to show its end."""
        for job_id in ("1" * 25, "2" * 25):
            self.send({"op": "snapshot", "job_id": job_id, "asked": False, "started": False, "steps": {}})
            assert self.next("report")["job_id"] == job_id


@contextmanager
def dial(site, caller):
    context = identity.tls_context(caller.home, server=False)
    context.verify_mode = ssl.CERT_NONE
    address = "127.0.0.1", int(site.card["address"].rpartition(":")[2])
    with socket.create_connection(address, 30) as plain, context.wrap_socket(plain) as tls, tls.makefile("rb") as file:
        link = Link(tls, file)
        link.send({"op": "hello", "protocol": 1, "oldest": 1})
        yield link


def frames_about(job_id):
    """Each would change the job or its mail, or get some of it, if it came from the right member."""
    stored = [job_id, "bad", 0, ["guest", 9999], ["host", 10000], "word", 0]
    back = [job_id, "bad", 0, ["host", 10000], ["guest", 9999], "word", 0]
    ending = {"job_id": job_id, "stamp": [2**40, 0], "ending": {"state": "canceled"}}
    steps = {"bad": {"attempt": 0, "state": "running"}}
    plan = {"initiator": ["guest", 9999], "members": [["guest", 9999], ["host", 10000]], "components": []}
    return [
        ({"op": "again", "letter": stored}, b""),
        ({"op": "got", "letter": stored}, b""),
        *(({"op": "letter", "letter": letter}, b"forged") for letter in (stored, [*stored[:-1], 1], back)),
        ({"op": "snapshot", "asked": True, "started": True, "steps": steps, **ending}, b""),
        ({"op": "report", **ending}, b""),
        ({"op": "ask", "number": 1, "topic": "grants", "body": {"party": 9999}}, b""),
        ({"op": "ask", "number": 2, "topic": "check", "body": {"plan": plan}}, b""),
    ]


def state_of(sites, job_id):
    return [(s.get("/events", limit=1000)["items"], s.job(job_id)["cause"], mail(s), s.get("/tables")) for s in sites]


def test_an_unpaired_key_gets_no_answer_to_any_frame_and_changes_nothing(world, live_job):
    *sites, _, stranger = world
    before = state_of(sites, live_job)
    for site in sites:
        for frame in frames_about(live_job):
            heard = []
            with suppress(ssl.SSLError, ConnectionError), dial(site, stranger) as link:
                heard = link.heard
                link.send(*frame)
                link.next("hello")
            assert heard == []
    assert state_of(sites, live_job) == before


def test_a_party_outside_a_job_learns_nothing_of_it_by_any_frame_and_changes_nothing(world, live_job):
    guest, host, outsider, _ = world
    host.upload("ward.lent", "id,x\na,1\n", grant=False)
    host.grant("ward.lent", guest.party)
    before = state_of((guest, host), live_job)
    with dial(guest, outsider) as to_guest, dial(host, outsider) as to_host:
        for link in (to_guest, to_host):
            for header, body in frames_about(live_job):
                link.send(header, body)
                match header["op"]:
                    case "letter":  # as for any letter that is dropped, so that its sender does not repeat it
                        assert link.next("got")["letter"] == header["letter"]
                    case "snapshot":  # as for a job that does not exist
                        refusal = link.next("report")
                        link.let_a_tick_pass()
                        assert refusal == link.heard[-1] | {"job_id": live_job}
                    case "report":  # likewise
                        answer = link.next("snapshot")
                        link.send(header | {"job_id": "3" * 25})
                        assert answer == link.next("snapshot") | {"job_id": live_job}
                    case "ask":
                        told = {"body": {"grants": []}} if header["topic"] == "grants" else {"problem": "forbidden"}
                        assert link.next("answer") == {"op": "answer", "number": header["number"], **told}
        for link in (to_guest, to_host):  # a letter that is asked for again comes after a second, so before this
            while sum(header["op"] == "ping" for header in link.heard) < 2:
                link.next("ping")
            unasked = [header for header in link.heard if header["op"] not in ("got", "report", "snapshot", "answer")]
            assert sum(header["op"] == "snapshot" for header in link.heard) == 2
            assert live_job not in json.dumps(unasked)
    assert "malformed" not in guest.log.read_text() + host.log.read_text()
    assert state_of((guest, host), live_job) == before
