"""A webhook's receiver, on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.status, self.requests = self.server_address[1], 204, []
        self.answering = threading.Event()
        self.answering.set()

    def taken(self, job_id):
        """The job's events that were answered with success, without repeats."""
        events = [json.loads(request.body)["data"] for request in self.requests if request.status < 300]
        return list({event["id"]: event for event in events if event["job_id"] == job_id}.values())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answering.wait()
        status = self.server.status
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body, status=status))
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.answering.set()
            receiver.shutdown()
