"""Reach a running site over its REST API. The command line and the Python client both go through this."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import quote

import requests

from fedflow.home import Home
from fedflow.rest.replies import Dropped, failure, json_of, refusal
from fedflow.rest.session import CONNECT_SECONDS, open_session
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.spec.states import State

Json = dict[str, Any]

_REPLY_SECONDS = 120
_POLL_SECONDS = 5
_SUBMIT_PAUSES = (0.2, 0.5, 1, 2, 4)


def has_ended(job: Json) -> bool:
    """Whether the end of a job, as the API shows it, is confirmed."""
    return State(job["state"]).ended and not job["provisional"]


class Rest:
    """A site, known by its address or by its home. Paths are given as the segments after /api/v1.

    Every failure is raised as a FedflowError.
    """

    def __init__(self, site: str | Home, token: str | None = None) -> None:
        self._site = site
        self._token = token
        self._url = ""
        self._session: requests.Session | None = None
        self._has_answered = False
        self._timeout = (CONNECT_SECONDS, _REPLY_SECONDS)

    def __enter__(self) -> "Rest":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def get(self, *path: str, **query: object) -> Json:
        return self._json(self._send("GET", path, query))

    def items(self, *path: str, **query: object) -> Iterator[Json]:
        """Every item of a list, across its pages."""
        offset = 0
        while True:
            page = self.get(*path, offset=offset, **query)
            yield from page["items"]
            offset += len(page["items"])
            if not page["items"] or offset >= page["total"]:
                return

    def post(self, *path: str, body: Json | None = None) -> Json:
        return self.call("POST", *path, body=body)

    def call(self, method: str, *path: str, body: Json | None = None) -> Json:
        return self._with_body(method, path, body or {}, {})

    def upload(self, *path: str, file: IO[bytes], **query: object) -> Json:
        headers = {"Content-Type": "application/octet-stream"}
        # The reply comes only when the whole file has been converted, however long that takes.
        return self._json(self._send("PUT", path, query, headers=headers, data=file, timeout=(_REPLY_SECONDS, None)))

    def download(self, *path: str, file: IO[bytes], **query: object) -> None:
        with self._send("GET", path, query, stream=True) as reply:
            try:
                file.writelines(reply.iter_content(1 << 16))
            except requests.RequestException as error:
                raise Unavailable(f"The download from {self._url} broke off. Try it again.") from error

    def submit(self, conf: object, dsl: object | None = None, *, key: str | None = None, **options: object) -> Json:
        """Submit a job. Every try carries the same idempotency key, so a dropped connection cannot make two jobs."""
        headers = {"Idempotency-Key": key or secrets.token_hex(16)}
        body = {"conf": conf, **({} if dsl is None else {"dsl": dsl}), **options}
        in_doubt = False
        for pause in (0, *_SUBMIT_PAUSES):
            time.sleep(pause)
            try:
                return self._with_body("POST", ("jobs",), body, headers)
            except Unavailable as error:
                in_doubt = in_doubt or isinstance(error, Dropped)
                if not in_doubt:
                    raise
        raise Unavailable(
            f"The connection to {self._url} broke, so the job may or may not have been accepted. To be sure of "
            f"exactly one job, submit it again with the idempotency key {headers['Idempotency-Key']}."
        )

    def watch(self, *jobs: str, patience: float = 120) -> Iterator[Json]:
        """Each job in turn, again and again, until its end is confirmed.

        A server that has answered before may be away for `patience` seconds; the job's `reason` then says so.
        """
        started = heard = time.monotonic()
        seen: dict[str, Json] = {}
        pending = list(dict.fromkeys(jobs))
        while pending:
            for reference in list(pending):
                last = seen.get(reference)
                try:
                    with self.polling():  # by id once that is known, because a name can move to another job
                        job = seen[reference] = self.get("jobs", last["job_id"] if last else reference)
                except Unavailable as error:
                    if not (self._has_answered or isinstance(error, Dropped)) or time.monotonic() - heard > patience:
                        raise
                    if last:
                        yield {**last, "reason": "this site's server is not answering; waiting for it to return"}
                    break
                heard = time.monotonic()
                yield job
                if has_ended(job):
                    pending.remove(reference)
            if pending:  # short jobs are seen to end at once, and long ones cost the server little
                time.sleep(min(max((time.monotonic() - started) / 20, 0.03), 1))

    @contextmanager
    def polling(self) -> Iterator[None]:
        """For requests that will be repeated: they give up soon on a frozen server, and the next looks for it anew."""
        usual, self._timeout = self._timeout, (_POLL_SECONDS, _POLL_SECONDS)
        try:
            yield
        except Unavailable:
            self.close()
            raise
        finally:
            self._timeout = usual

    def _with_body(self, method: str, path: tuple[str, ...], body: Json, headers: Mapping[str, str]) -> Json:
        headers = {"Content-Type": "application/json", **headers}
        return self._json(self._send(method, path, {}, headers=headers, data=json.dumps(body).encode()))

    def _send(
        self, method: str, path: tuple[str, ...], query: Mapping[str, object], **options: Any
    ) -> requests.Response:
        for segment in path:
            if segment in ("", ".", "..") or "/" in segment or not segment.isprintable():
                raise Invalid(f"{segment!r} cannot be the name or id of anything at a site.")
        if self._session is None:
            self._session, self._url = open_session(self._site, self._token)
        url = "/".join([self._url, "api/v1", *(quote(segment, safe="") for segment in path)])
        params = {name: json.dumps(v) if isinstance(v, bool) else str(v) for name, v in query.items() if v is not None}
        options.setdefault("timeout", self._timeout)
        try:
            reply = self._session.request(method, url, params=params, allow_redirects=False, **options)
            if reply.status_code >= 300:
                raise refusal(reply, self._url)
        except requests.RequestException as error:
            self.close()  # a restarted server may be at another address
            raise failure(error, self._site, self._url) from error
        self._has_answered = True
        return reply

    def _json(self, reply: requests.Response) -> Json:
        return json_of(reply, self._url)
