"""Sites in network namespaces of their own, joined only by the veth pairs that a test adds."""

import ctypes
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from requests.adapters import HTTPAdapter

from fedflow.services.operation import parties
from tests.sites import Server

_CLONE_NEWNET = 0x40000000


def ip(*words, check=True):
    done = subprocess.run(["ip", *words], capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stderr
    return done


@contextmanager
def namespace():
    name = f"fedflow-test-{secrets.token_hex(4)}"
    ip("netns", "add", name)
    try:
        ip("-n", name, "link", "set", "lo", "up")
        yield name
    finally:
        ip("netns", "delete", name)


def join(device, ends):
    """`ends` has an address for each of two namespaces."""
    near, far = ends
    ip("-n", near, "link", "add", device, "type", "veth", "peer", "name", device, "netns", far)
    for name, address in ends.items():
        ip("-n", name, "address", "add", f"{address}/30", "dev", device)
        ip("-n", name, "link", "set", device, "up")


@contextmanager
def inside(name):
    """The sockets and processes that this thread makes meanwhile belong to that namespace."""
    with Path("/proc/thread-self/ns/net").open() as own, Path("/run/netns", name).open() as other:
        _enter(other)
        try:
            yield
        finally:
            _enter(own)


def _enter(file):
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


class _Inside(HTTPAdapter):
    def __init__(self, name):
        super().__init__()
        self._name = name

    def send(self, *arguments, **options):
        with inside(self._name):
            return super().send(*arguments, **options)


class Isolated(Server):
    """Without an address, it only dials out."""

    def __init__(self, folder, party, name, address):
        super().__init__(folder, cold=True)  # a warm fork would be in the namespace of the process it came from
        self.party, self.namespace = party, name
        self.card = parties.initialise(self.home, party, 0, None, address, listens=bool(address)).model_dump()
        self.http.headers["Authorization"] = f"Bearer {self.home.token.read_text().strip()}"
        self.http.mount("http://", _Inside(name))

    def launch(self, port=0):
        with inside(self.namespace):
            super().launch(port)
