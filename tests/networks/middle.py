"""What stands between sites on real networks, each on loopback and for a test's own servers only."""

import base64
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@contextmanager
def serving(handle):
    """Gives the address at which `handle` is called with each connection."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class ConnectProxy:
    """Tunnels to the addresses in `allowed`. Like some real ones, it echoes the request in a refusal."""

    def __init__(self, credentials):
        self.allowed, self.tunnels = set(), []
        self._header = f"Proxy-Authorization: Basic {base64.b64encode(credentials.encode()).decode()}"

    def __call__(self, near):
        request = b""
        while not request.endswith(b"\r\n\r\n"):
            if not (data := near.recv(4096)):
                return
            request += data
        lines = request.decode().split("\r\n")
        address = lines[0].split()[1]
        if self._header not in lines or address not in self.allowed:
            near.sendall(b"HTTP/1.1 %d " % (403 if self._header in lines else 407) + request)
            return
        try:
            far = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))
        except OSError:
            near.sendall(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        with far:
            self.tunnels.append(address)
            near.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other_end = {near: far, far: near}
            while True:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    other_end[source].sendall(data)


def inspector(folder, newest=ssl.TLSVersion.TLSv1_3):
    """Answers TLS with a certificate of its own, as a firewall that inspects traffic does."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Hospital Firewall")
    dates = datetime(2000, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, folder / "inspector.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = newest
    context.load_cert_chain(path)
    return speaking(context, b"", [])


def speaking(context, greeting, heard):
    def handle(connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            secured.sendall(greeting)
            heard.append(secured.recv(1))

    return handle
