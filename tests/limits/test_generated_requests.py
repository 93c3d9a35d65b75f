"""Generated requests never get a 500, and one that is refused changes nothing. FUZZ_SCALE=10 makes more of them."""

import json
from collections import Counter

import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode
from werkzeug import Response

from fedflow.services.running import control
from tests.limits.generating import chances, example, mutate, picture, seeded

DIALLING = {"add_party", "get_checkup"}  # they would take an address, or dial one
KEYS = ("job_parameters", "need_run", "when", "retries", "timeout", "retry_on_log", "model", "all", "0|1", "dsl")
JOB = {
    "timeout": 60,
    "task_cores": 1,
    "auto_retries": 1,
    "on_success": {
        "save": [{"output": "lr.data", "namespace": "a", "name": "b"}],
        "model_tag": {"name": "best", "when": "evaluation.auc > 0.5"},
    },
}


class Judge:
    def __init__(self, site):
        self.site, self.before, self.statuses = site, picture(site), Counter()

    def __call__(self, status, request):
        before, self.before = self.before, picture(self.site)
        self.statuses[status] += 1
        assert status < 500 or (status, request) == (503, "GET /readyz"), request  # no scheduler runs
        assert status < 400 or before == self.before, request


def test_requests_made_from_the_openapi_document(pair, http, monkeypatch):
    monkeypatch.setattr(control, "_PATIENCE", 0)  # it waits for a scheduler, and there is none
    job_id = http.post("/api/v1/jobs", json=example("hetero_lr") | {"held": True}).json["job_id"]
    http.post(f"/api/v1/jobs/{job_id}/stop")
    real = {"job_id": job_id, "version": job_id, "component": "lr", "namespace": "example", "name": "lender"}
    document = http.get("/api/v1/openapi.json").json
    names = {operation["operationId"] for path in document["paths"].values() for operation in path.values()}
    assert names > DIALLING
    judge, failures = Judge(pair[0]), []
    headers = {"Authorization": http.environ_base["HTTP_AUTHORIZATION"]}

    def exercise(operation):
        @seeded(3, st.one_of([operation.as_strategy(mode) for mode in GenerationMode]), chances())
        def send(case, chance):
            if case.path_parameters and chance.random() < 0.7:  # or nearly every reply would be a 404
                case.path_parameters = {name: real.get(name, value) for name, value in case.path_parameters.items()}
            if isinstance(case.query, dict) and "wait" in case.query:
                case.query["wait"] = 0
            judge(case.call(app=http.application, headers=headers).status_code, operation.label)

        send()

    def buffered(environ, start_response):
        """schemathesis never closes a reply, which would leave a download's file open."""
        return Response.from_app(serve, environ, buffered=True)(environ, start_response)

    serve, http.application.wsgi_app = http.application.wsgi_app, buffered
    schema = schemathesis.openapi.from_dict(document)
    schema.app = http.application  # so that every request goes to it, and none to a socket
    schema.config.generation.update(with_security_parameters=False)
    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
        if operation.definition.raw["operationId"] not in DIALLING:
            try:
                exercise(operation)
            except AssertionError as error:
                failures.append("\n".join([str(error)[:500], *getattr(error, "__notes__", [])]))
    assert not failures, "\n\n".join(failures)
    assert min(judge.statuses[status] for status in (200, 400, 404)) > 10, judge.statuses


@pytest.mark.parametrize("route", ["/api/v1/jobs", "/api/v1/sweeps"])
def test_mutated_confs_and_dsls(pair, http, route):
    bodies = [example(name) for name in ("hetero_lr", "intersection", "probe")]
    bodies[0]["conf"]["job_parameters"] = {"common": JOB}
    if route.endswith("sweeps"):
        sweep = {"parameters": {"lr.alpha": [0.1, 1]}, "maximize": "evaluation.auc"}
        bodies = [example("hetero_lr") | {"sweep": sweep}]
    for body in bodies:
        assert (reply := http.post(route, json=body)).status_code == 201, reply.text
    judge = Judge(pair[0])

    @seeded(100, chances())
    def send(chance):
        text = json.dumps(mutate(chance, chance.choice(bodies), KEYS))
        judge(http.post(route, data=text).status_code, text)

    send()
    assert judge.statuses[201] and judge.statuses[400], judge.statuses
