"""A TCP proxy on loopback, for breaking or slowing the link between two of a test's own sites."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress


class Proxy:
    """Gives `dialler` a card of `listener` whose address is this object's. Data takes `delay` seconds each way."""

    def __init__(self, dialler, listener, delay=0.0):
        self.delay = delay
        self._target = ("127.0.0.1", int(listener.card["address"].rpartition(":")[2]))
        self._mode = "open"
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._threads = [threading.Thread(target=self._accept, daemon=True)]
        dialler.trust({**listener.card, "address": f"127.0.0.1:{self._socket.getsockname()[1]}"})
        self._threads[0].start()

    def cut(self):
        """Close every connection, and each new one."""
        self._mode = "cut"

    def black_hole(self):
        """Keep the connections, and lose all that is sent on them."""
        self._mode = "black hole"

    def heal(self):
        self._mode = "open"

    def close(self):
        self._mode = "closed"
        for thread in self._threads:
            thread.join()
        self._socket.close()

    def _accept(self):
        while self._mode != "closed":
            if select.select([self._socket], [], [], 0.05)[0]:
                thread = threading.Thread(target=self._bridge, args=(self._socket.accept()[0],), daemon=True)
                thread.start()
                self._threads.append(thread)

    def _bridge(self, near):
        with suppress(OSError), near:
            if self._mode != "cut":
                with socket.create_connection(self._target) as far:
                    self._carry({near: far, far: near})

    def _carry(self, other_end):
        for end in other_end:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        on_the_way = deque()  # when each piece arrives, where, and the piece; an empty one closes the connection
        while other_end:
            wait = min(max(on_the_way[0][0] - time.monotonic(), 0), 0.05) if on_the_way else 0.05
            ready = select.select(list(other_end), [], [], wait)[0]
            if self._mode in ("cut", "closed"):
                return
            for source in ready:
                data = source.recv(65536)
                if self._mode == "open":
                    on_the_way.append((time.monotonic() + self.delay, other_end[source], data))
                if not data:
                    del other_end[source]  # in a black hole, the other end does not learn that this one has closed
            while on_the_way and on_the_way[0][0] <= time.monotonic():
                _, target, data = on_the_way.popleft()
                if not data:
                    return
                target.sendall(data)
