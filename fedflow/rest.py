"""Reach a running site over its REST API. The command line and the Python client both go through this."""

import hashlib
import ipaddress
import json
import secrets
import shlex
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter

from fedflow import doorbell
from fedflow.home import Home
from fedflow.spec.errors import Conflict, FedflowError, Forbidden, Invalid, NotFound, Remark, Unauthorized, Unavailable
from fedflow.spec.states import State

Json = dict[str, Any]

_CONNECT_SECONDS = 10
_REPLY_SECONDS = 120
_POLL_SECONDS = 5
_SUBMIT_PAUSES = (0.2, 0.5, 1, 2, 4)
_ERRORS = {kind.status: kind for kind in (FedflowError, Unauthorized, Forbidden, NotFound, Conflict)}


class _Dropped(Unavailable):
    """The connection broke, so the site may or may not have acted on the request."""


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
        self._timeout = (_CONNECT_SECONDS, _REPLY_SECONDS)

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
                in_doubt = in_doubt or isinstance(error, _Dropped)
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
                    if not (self._has_answered or isinstance(error, _Dropped)) or time.monotonic() - heard > patience:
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
        session = self._session = self._session or self._open()
        url = "/".join([self._url, "api/v1", *(quote(segment, safe="") for segment in path)])
        params = {name: json.dumps(v) if isinstance(v, bool) else str(v) for name, v in query.items() if v is not None}
        options.setdefault("timeout", self._timeout)
        try:
            reply = session.request(method, url, params=params, allow_redirects=False, **options)
            if reply.status_code >= 300:
                raise self._refusal(reply)
        except requests.RequestException as error:
            self.close()  # a restarted server may be at another address
            raise self._failure(error) from error
        self._has_answered = True
        return reply

    def _open(self) -> requests.Session:
        site, token = self._site, self._token
        self._url = _checked(site) if isinstance(site, str) else _address(site)
        if isinstance(site, Home) and site.token.exists():
            token = site.token.read_text("utf-8", "replace").strip()
        if token and not (token.isascii() and token.isprintable()):
            raise Invalid("The API token has characters that no token has. Copy it from keys/api.token in the home.")
        session = requests.Session()
        session.trust_env = isinstance(site, str) and not _is_loopback(urlsplit(self._url).hostname or "")
        if token:
            session.auth = _Bearer(token)  # unlike a header, this is not replaced by an entry in ~/.netrc
        if isinstance(site, Home) and self._url.startswith("https:"):
            session.mount("https://", _Pinned(site))
            session.verify = False  # the pin takes the place of a name and an authority
        return session

    def _json(self, reply: requests.Response) -> Json:
        try:
            value = json.loads(reply.content)
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise self._stranger(reply)
        return value

    def _refusal(self, reply: requests.Response) -> FedflowError:
        try:
            error = self._json(reply)["error"]
            code, message = error["code"], error["message"]
            faults = [Remark(fault["path"], fault["message"]) for fault in error.get("faults", ())]
        except (KeyError, TypeError):
            return self._stranger(reply)
        status = reply.status_code
        refusal = _ERRORS.get(status, Invalid if status < 500 else Unavailable)(message, faults)
        refusal.code, refusal.status = code, status  # the site's own may be finer, such as `disk_full`
        return refusal

    def _stranger(self, reply: requests.Response) -> Unavailable:
        kind = _Dropped if reply.status_code in (502, 504) else Unavailable  # a proxy lost the server
        return kind(f"{self._url} answered with HTTP {reply.status_code}, but not as fedflow does. Check the address.")

    def _failure(self, error: requests.RequestException) -> Unavailable:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        if isinstance(error, requests.exceptions.SSLError):
            return Unavailable(
                f"No trusted TLS connection to {self._url} could be made: {cause}. "
                "For a private certificate authority, name its file in REQUESTS_CA_BUNDLE."
            )
        # requests wraps a failure to connect in urllib3's MaxRetryError, which alone has a `reason`.
        if error.args and hasattr(error.args[0], "reason"):
            if isinstance(self._site, Home):
                return _not_running(self._site)
            why = getattr(cause, "strerror", None) or cause
            return Unavailable(
                f"No server answers at {self._url} ({why}). Check the address, or start one there: fedflow server"
            )
        return _Dropped(f"The connection to {self._url} broke before the reply came ({cause}).")


class _Bearer(requests.auth.AuthBase):
    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


class _Pinned(HTTPAdapter):
    """Trusts exactly the certificate in a home's settings, which seldom names the local address that is dialled."""

    def __init__(self, home: Home) -> None:
        from fedflow.store import settings  # slow to import, and only HTTPS needs it

        name = settings.load(home).tls_certificate
        if name is None:
            raise Invalid(f"The server uses HTTPS, but {home.settings} has no tls_certificate. Use FEDFLOW_URL.")
        chain = (home.root / Path(name).expanduser()).read_text("ascii", "replace")
        first = chain.partition(ssl.PEM_HEADER)[2].partition(ssl.PEM_FOOTER)[0]
        self._digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(ssl.PEM_HEADER + first + ssl.PEM_FOOTER)).hexdigest()
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, assert_fingerprint=self._digest, **options)


def _address(home: Home) -> str:
    try:
        url = home.url_file.read_text().strip()
        # A killed server leaves its address behind, and another site may have taken the port since.
        doorbell.connect(home.socket, timeout=_CONNECT_SECONDS).close()
    except PermissionError:
        raise Invalid(f"{home.root} belongs to another user. Use FEDFLOW_URL and FEDFLOW_TOKEN.") from None
    except OSError:
        raise _not_running(home) from None
    return _checked(url)


def _not_running(home: Home) -> Unavailable:
    return Unavailable(
        f"No server is running in {home.root}. Start one with: fedflow server --home {shlex.quote(str(home.root))}"
    )


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        requests.Request("GET", url).prepare()
        if parts.scheme in ("http", "https") and parts.hostname and not (parts.query or parts.fragment):
            return url.rstrip("/")
    except ValueError:
        pass
    raise Invalid(f"{url!r} is not a site's address. One looks like http://127.0.0.1:9380.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
