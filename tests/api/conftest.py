"""Real sites in temporary homes, with no scheduler: tests move their jobs through the store."""

import time
from dataclasses import dataclass, replace

import pytest
from flask.testing import FlaskClient

from fedflow.home import AttemptKey, Home, publish
from fedflow.server.app import create_app
from fedflow.services.operation import parties
from fedflow.services.site import Site
from fedflow.spec.job import Outcome, Step
from fedflow.spec.members import Member
from fedflow.spec.states import State
from fedflow.store import jobs, tables


class Client(FlaskClient):
    def open(self, *args, **kwargs):
        return super().open(*args, buffered=True, **kwargs)  # which closes a download's file


@dataclass
class Served:
    site: Site
    http: Client

    def submit(self, job):
        reply = self.http.post("/api/v1/jobs", json=job)
        assert reply.status_code == 201, reply.text
        return reply.json["job_id"]

    def upload(self, name, text="id,y,x\na,1,0.5\nb,0,-1.5\nc,1,2.5\n", **options):
        return self.http.put(f"/api/v1/tables/demo/{name}", data=text, query_string=options)

    def file_of(self, name):
        version = self.http.get(f"/api/v1/tables/demo/{name}").json["version"]
        return str(tables.path(self.site.home, version).relative_to(self.site.home.root))

    def uploads(self):
        return sorted(self.site.home.uploads.glob("*"))

    def change(self, job_id, change):
        job = jobs.get(self.site.db, job_id)
        jobs.save(self.site.db, job, change(job), time.time())

    def set_attempts(self, job_id, component, **fields):
        def change(job):
            changed = (replace(a, **fields) if a.component == component else a for a in job.attempts)
            return replace(job, attempts=tuple(changed))

        self.change(job_id, change)

    def succeed(self, job_id):
        def change(job):
            steps = dict.fromkeys(job.status.steps, Step(state=State.SUCCESS))
            ended = {"started": job.created + 1, "ended": job.created + 3, "phase": "closed", "confirmed": True}
            status = replace(job.status, steps=steps, state=State.SUCCESS, outcome=Outcome(State.SUCCESS), **ended)
            return replace(job, status=status)

        self.change(job_id, change)

    def write(self, kind, job_id, component, data, member=("guest", 9999), attempt=0):
        """`kind` is a method of Home, such as "log"."""
        path = getattr(self.site.home, kind)(AttemptKey(job_id, component, Member(*member), attempt))
        with publish(path, durable=False) as file:
            file.write(data)
        return str(path.relative_to(self.site.home.root))


@pytest.fixture
def serve(tmp_path):
    sites = []

    def serve(party=None, **settings):
        home = Home.at(tmp_path / str(len(sites)))
        if party is not None:
            parties.initialise(home, party, 9380, 9381, None)
        sites.append(Site.open(home, settings))
        app = create_app(sites[-1])
        app.test_client_class = Client
        http = app.test_client()
        if party is not None:
            http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {home.token.read_text().strip()}"
        return Served(sites[-1], http)

    yield serve
    for site in sites:
        site.db.close()


@pytest.fixture
def alone(serve):
    return serve()


@pytest.fixture
def pair(serve):
    guest, host = serve(9999), serve(10000)
    for one, other in ((guest, host), (host, guest)):
        card = other.http.get("/api/v1/site/card").json["card"]
        assert one.http.post("/api/v1/parties", json={"card": card}).status_code == 201
    return guest, host


def _conf(parameters):
    return {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": 9999},
        "role": {"host": [10000], "guest": [9999]},
        "component_parameters": parameters,
    }


@pytest.fixture
def probe():
    own = {"guest": {"0": {"probe_0": {"seconds": 1}}}, "host": {"0": {"probe_0": {"seconds": 2}}}}
    return {"conf": _conf({"role": own}), "dsl": {"components": {"probe_0": {"module": "Probe"}}}}


@pytest.fixture
def pipeline():
    own = {role: {"0": {"reader_0": {"table": {"namespace": "demo", "name": role}}}} for role in ("guest", "host")}
    components = {
        "reader_0": {"module": "Reader", "output": {"data": ["data"]}},
        "transform_0": {
            "module": "DataTransform",
            "input": {"data": {"data": ["reader_0.data"]}},
            "output": {"data": ["data"], "model": ["model"]},
        },
    }
    return {"conf": _conf({"role": own}), "dsl": {"components": components}}
