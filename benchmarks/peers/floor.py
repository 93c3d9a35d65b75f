"""Time the same rounds with nothing but their hops: client, relay, TLS, relay, client, and back.

Each is a Python process on blocking sockets. A relay passes bytes on as they come, and checks and stores nothing. The
second figure adds the SHA-256 that a ledger needs at each end of the link.
"""

import hashlib
import multiprocessing
import socket
import ssl
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.peers.report import duration
from benchmarks.peers.work import STEPS, WORK, round_seconds, round_starts, train
from fedflow.federation import identity

CHUNK, RUNS = 256 * 1024, 3


def relay(client, link, keys, work, at_guest, hashed):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if at_guest else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(keys)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link, buffer = context.wrap_socket(link, server_side=at_guest), memoryview(bytearray(CHUNK))
    source, target = (link, client) if at_guest else (client, link)
    for _ in range(2 * work.rounds):
        digest = hashlib.sha256()
        for start in range(0, 4 * work.size, CHUNK):
            chunk = fill(source, buffer[: 4 * work.size - start])
            if hashed:
                digest.update(chunk)
            target.sendall(chunk)
        source, target = target, source


def fill(source, buffer):
    rest = memoryview(buffer).cast("B")
    while rest:
        if not (count := source.recv_into(rest)):
            raise ConnectionResetError
        rest = rest[count:]
    return buffer


def guest(site, work, journal):
    weights, theirs = np.zeros((2, work.size), np.float32)
    for _ in range(work.rounds):
        weights = train(weights, STEPS[0], journal)
        weights += fill(site, theirs)
        weights /= 2
        site.sendall(weights)


def host(site, work, journal):
    weights = np.zeros(work.size, np.float32)
    for _ in range(work.rounds):
        site.sendall(train(weights, STEPS[1], journal))
        fill(site, weights)


def timed(work, hashed):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        keys, journal = Path(folder, "keys.pem"), Path(folder, "journal")
        identity.write(keys, identity.generate(0))
        dialled, accepted = socket.create_connection(listener.getsockname()), listener.accept()[0]
        near, far = socket.socketpair(), socket.socketpair()
        parts = [
            (guest, near[0], work, journal),
            (relay, near[1], accepted, keys, work, True, hashed),
            (relay, far[1], dialled, keys, work, False, hashed),
            (host, far[0], work, journal),
        ]
        processes = [multiprocessing.Process(target=run, args=rest, daemon=True) for run, *rest in parts]
        for process in processes:
            process.start()
        for process in processes:
            process.join(120)
        for end in (dialled, accepted, *near, *far):
            end.close()
        return round_seconds(round_starts(journal, work.rounds))


def main():
    for work in (WORK["round"], WORK["large"]):
        bare, hashed = (median(timed(work, hashed) for _ in range(RUNS)) for hashed in (False, True))
        print(f"{work.title}: {duration(bare)}, or {duration(hashed)} with SHA-256 (medians of {RUNS})")


if __name__ == "__main__":
    main()
