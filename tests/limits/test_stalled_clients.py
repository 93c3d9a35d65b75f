"""gunicorn's worker, driven by hand, with clients that stop sending."""

import logging
import os
import select
import socket
import ssl
from contextlib import ExitStack

import pytest
from gunicorn.config import Config
from gunicorn.glogging import Logger

from fedflow.federation import identity
from fedflow.home import Home
from fedflow.server import stalls, web
from fedflow.services.operation import parties

HEAD = b"PUT / HTTP/1.1\r\nHost: site\r\nContent-Length: 4\r\n\r\n"


def echo(environ, start_response):
    body = environ["wsgi.input"].read()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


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

        def connect(tls, first):
            if tls:
                parties.initialise(home := Home.at(tmp_path), 1, 0, None, None)
                config.set("certfile", str(identity.key_file(home)))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            worker = stalls.Worker(0, os.getppid(), [listener], None, 30, config, log)
            stack.callback(worker.tmp.close)
            worker.wsgi, worker.tpool = echo, stack.enter_context(worker.get_thread_pool())
            worker.method_queue.defer = lambda _, connection, future: close(connection)
            client = stack.enter_context(socket.create_connection(listener.getsockname(), timeout=30))
            client.sendall(first)
            worker.accept(listener)
            return client

        yield connect


@pytest.mark.parametrize(("tls", "sent"), [(False, HEAD[:20]), (False, HEAD + b"ab"), (True, b"\x16\x03")])
def test_a_client_that_falls_silent_in_its_headers_body_or_handshake_is_dropped(connect, lingering, caplog, tls, sent):
    assert connect(tls, sent).recv(100) == b""
    assert not any(lingering)
    assert not caplog.records


def test_a_body_over_tls_may_pause_for_longer_than_the_headers(connect, monkeypatch):
    monkeypatch.setattr(stalls, "HEAD_SECONDS", 1)
    monkeypatch.setattr(stalls, "BODY_SECONDS", 30)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(connect(True, b"")) as client:
        client.sendall(HEAD + b"ab")
        client.settimeout(1.2)
        with pytest.raises(TimeoutError):
            client.recv(100)
        client.settimeout(30)
        client.sendall(b"cd")
        assert b"".join(iter(client.recv, b"")).endswith(b"abcd")
