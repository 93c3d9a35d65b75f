"""Stand between two of a test's own sites, with both their keys, and record the frames that each receives."""

import json
import select
import socket
import ssl
import threading
from contextlib import suppress

from fedflow.federation import identity
from fedflow.spec import frames


class Wiretap:
    """Pairs the two sites so that their only link runs through this object."""

    def __init__(self, dialler, listener):
        self.received = {dialler.party: [], listener.party: []}
        self._dialler, self._listener = dialler, listener
        self._socket = socket.create_server(("127.0.0.1", 0))
        dialler.trust({**listener.card, "address": f"127.0.0.1:{self._socket.getsockname()[1]}"})
        listener.trust({**dialler.card, "address": None})
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def everything(self, party):
        return b"".join(json.dumps(header).encode() + body for header, body in self.received[party])

    def letters(self, party):
        """The address and whole body of each task message that the party received."""
        begun = {}  # the parts of several may be mixed
        for header, part in list(self.received[party]):
            if header["op"] == "letter":
                address = json.dumps(header["letter"])
                begun.setdefault(address, []).append(part)
                if not header["more"]:
                    yield header["letter"], b"".join(begun.pop(address))

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._bridge, args=(self._socket.accept()[0],), daemon=True).start()

    def _bridge(self, accepted):
        as_listener = identity.tls_context(self._listener.home, server=True)
        as_dialler = identity.tls_context(self._dialler.home, server=False)
        as_listener.verify_mode = as_dialler.verify_mode = ssl.CERT_NONE
        port = int(self._listener.card["address"].rpartition(":")[2])
        with (
            suppress(OSError),
            accepted,
            socket.create_connection(("127.0.0.1", port)) as dialled,
            as_listener.wrap_socket(accepted, server_side=True) as near,
            as_dialler.wrap_socket(dialled) as far,
        ):
            routes = {near: (far, self._listener.party, bytearray()), far: (near, self._dialler.party, bytearray())}
            for end in routes:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in [end for end in routes if end.pending()] or select.select(list(routes), [], [])[0]:
                    target, party, pending = routes[source]
                    if not (data := source.recv(65536)):
                        return
                    pending += data
                    self._record(party, pending)
                    target.sendall(data)

    def _record(self, party, pending):
        start = frames.PREFIX.size
        while len(pending) >= start:
            header_size, body_size = frames.sizes(pending[:start])
            end = start + header_size + body_size
            if len(pending) < end:
                return
            header = frames.parse(pending[start : start + header_size])
            self.received[party].append((header, bytes(pending[start + header_size : end])))
            del pending[:end]
