"""gunicorn's worker, driven by hand, with clients that stop sending or reading."""

import logging
import os
import select
import socket
import ssl
import time
from contextlib import ExitStack

import pytest
from gunicorn.config import Config
from gunicorn.glogging import Logger

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.server import stalls, web
from fedflow.services.operation import parties
from tests.sites import wait_for

HEAD = b"PUT / HTTP/1.1\r\nHost: site\r\nContent-Length: 4\r\n\r\n"
GET = b"GET / HTTP/1.1\r\nHost: site\r\n\r\n"
LARGE = 2**25  # more than the kernel's buffers hold


def echo(environ, start_response):
    body = environ["wsgi.input"].read()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


def serving(path, as_file):
    def serve(environ, start_response):
        start_response("200 OK", [("Content-Length", str(path.stat().st_size))])
        return environ["wsgi.file_wrapper"](path.open("rb")) if as_file else [path.read_bytes()]

    return serve


def with_tls(client):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(client)


def rest_of(client):
    return b"".join(iter(lambda: client.recv(2**20), b""))


@pytest.fixture
def lingering():
    """For each connection that was closed, whether gunicorn's main thread would have waited for its client."""
    return []


@pytest.fixture
def connect(tmp_path, monkeypatch, lingering):
    """Gives a client that a worker has accepted, and that has sent its first bytes."""
    monkeypatch.setattr(stalls, "HEAD_SECONDS", 0.3)
    monkeypatch.setattr(stalls, "BODY_SECONDS", 0.3)
    config, log = Config(), Logger.__new__(Logger)
    log.cfg, log.error_log, log.access_log = config, logging.getLogger(__name__), logging.getLogger(__name__)
    config.set("ssl_context", stalls.tls_context)
    config.set("pre_request", web._prepare)

    def close(connection):
        lingering.append(connection.sock.fileno() >= 0 and not select.select([connection.sock], [], [], 0)[0])
        connection.close()

    with ExitStack() as stack:

        def connect(tls, first, app=echo):
            if tls:
                parties.initialise(home := Home.at(tmp_path), 1, 0, None, None)
                config.set("certfile", str(identity.key_file(home)))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            worker = stalls.Worker(0, os.getppid(), [listener], None, 30, config, log)
            stack.callback(worker.tmp.close)
            worker.wsgi, worker.tpool = app, stack.enter_context(worker.get_thread_pool())
            worker.method_queue.defer = lambda _, connection, future: close(connection)
            client = stack.enter_context(socket.create_connection(listener.getsockname(), timeout=30))
            client.sendall(first)
            worker.accept(listener)
            return client

        yield connect


@pytest.mark.parametrize(("tls", "sent"), [(False, HEAD[:20]), (False, HEAD + b"ab"), (True, b"\x16\x03")])
def test_a_client_that_falls_silent_in_its_headers_body_or_handshake_is_dropped(
    connect, lingering, caplog, monkeypatch, tls, sent
):
    monkeypatch.setattr(stalls._TlsSocket, "patience", 0.3)
    assert connect(tls, sent).recv(100) == b""
    assert not any(lingering)
    assert not caplog.records


def test_a_body_over_tls_may_pause_for_longer_than_the_headers(connect, monkeypatch):
    monkeypatch.setattr(stalls, "HEAD_SECONDS", 1)
    monkeypatch.setattr(stalls, "BODY_SECONDS", 30)
    with with_tls(connect(True, b"")) as client:
        client.sendall(HEAD + b"ab")
        client.settimeout(1.2)
        with pytest.raises(TimeoutError):
            client.recv(100)
        client.settimeout(30)
        client.sendall(b"cd")
        assert rest_of(client).endswith(b"abcd")


@pytest.fixture(params=["bytes", "file", "bytes over TLS", "file over TLS"])
def download(request, connect, tmp_path, monkeypatch):
    """Gives a client that has asked for a large reply, and that reply's body."""
    monkeypatch.setattr(stalls, "HEAD_SECONDS", 30)
    (path := tmp_path / "reply").write_bytes(body := os.urandom(LARGE))
    tls = "TLS" in request.param
    client = connect(tls, b"", serving(path, as_file="file" in request.param))
    with with_tls(client) if tls else client as client:
        yield client, body


def test_a_client_that_stops_reading_is_dropped(download, lingering, caplog):
    client, _ = download
    client.sendall(GET)
    assert wait_for(lambda: lingering, "the thread to be free") == [False]
    assert 0 < len(rest_of(client)) < LARGE
    assert not caplog.records


def test_a_steady_reader_may_take_longer_over_a_reply_than_it_may_pause(download, monkeypatch):
    monkeypatch.setattr(stalls, "BODY_SECONDS", 2)
    client, body = download
    client.sendall(GET)
    received = bytearray()
    with client.makefile("rb") as reply:
        while part := reply.read(LARGE // 32):
            received += part
            time.sleep(0.1)
    assert received.endswith(body)
