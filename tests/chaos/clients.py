"""Submit jobs as a careful client does: with an idempotency key, and again until the site has answered."""

import threading
import time

import requests

from tests.chaos import workload
from tests.sites import ENDED


class Clients:
    """Each takes the next job, submits it, and waits for its end at the initiator.

    They go round the recipes again until they are told `enough`, so that every fault finds work to hit.
    """

    def __init__(self, cluster, recipes):
        self.accepted = {}  # recipes by job id
        self.unanswered = set()  # the keys of submits that had to be tried again
        self.taken = 0
        self.enough, self.dismissed = threading.Event(), threading.Event()
        self._cluster, self._recipes, self._lock = cluster, recipes, threading.Lock()

    def work(self):
        with requests.Session() as http:
            http.trust_env = False
            while not self.dismissed.is_set():
                with self._lock:
                    if (index := self.taken) >= len(self._recipes) and self.enough.is_set():
                        return
                    self.taken += 1
                self._run(http, f"job {index}", self._recipes[index % len(self._recipes)])

    def _run(self, http, key, recipe):
        server = self._cluster.servers[recipe.guest]
        conf, dsl = workload.documents(recipe)
        request = {"key": key, "json": {"conf": conf, "dsl": dsl}}
        job_id = self._ask(http, server, "POST", "/jobs", **request)["job_id"]
        assert job_id not in self.accepted, f"two keys were given the job {job_id}"
        self.accepted[job_id] = recipe
        while self._ask(http, server, "GET", f"/jobs/{job_id}")["state"] not in ENDED:
            time.sleep(0.25)
        # A fault seldom falls between a job's commit and the reply, so every client acts as if its reply was lost.
        again = self._ask(http, server, "POST", "/jobs", **request)["job_id"]
        assert again == job_id, f"one key gave the jobs {job_id} and {again}"

    def _ask(self, http, server, method, path, key=None, json=None):
        headers = {"Authorization": server.http.headers["Authorization"], "Idempotency-Key": key}
        while not self.dismissed.is_set():
            try:
                reply = http.request(method, f"{server.url}/api/v1{path}", headers=headers, json=json, timeout=20)
            except requests.RequestException:
                reply = None
            if reply is not None and reply.status_code != 503:
                assert reply.ok, f"party {server.party} answered {method} {path} with {reply.status_code} {reply.text}"
                return reply.json()
            if key:
                self.unanswered.add(key)
            time.sleep(0.25)
        raise AssertionError(f"a client was still waiting for {path} at party {server.party}")
