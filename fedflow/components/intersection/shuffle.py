"""Secret orders, and a key for one that all hosts know and the guest does not.

The key comes from group Diffie-Hellman (Steiner, Tsudik and Waidner, 1996), relayed by the guest. For each host,
the guest has a fixed point blinded by all the other hosts, and hands it over. That host adds its own secret and
keeps the result. The guest never sees the point blinded by every host.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from fedflow.crypto import curve
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


def permutation(key: bytes, length: int) -> NDArray[np.intp]:
    """NumPy's generators are not cryptographic, so this sorts by the output of one that is."""
    return np.argsort(np.frombuffer(hashlib.shake_256(key).digest(8 * length), "<u8"), kind="stable")


def relay_key(context: Context) -> None:
    """The guest's part."""
    almost = dict.fromkeys(context.hosts, curve.hash_to_points(["shuffle key"]).tobytes())
    for host in context.hosts:
        for other in context.hosts:
            if other != host:
                context.send(other, "key_request", almost[host])
                almost[host] = context.receive(other, "key_reply")  # the next host to get it checks it
    for host, point in almost.items():
        context.send(host, "key_request", point)


def agree_on_key(context: Context) -> bytes:
    """A host's part."""
    secret = curve.new_secret()
    for _ in context.hosts[1:]:
        context.send(context.guest, "key_reply", _blind_request(context, secret))
    return _blind_request(context, secret)


def _blind_request(context: Context, secret: bytes) -> bytes:
    point = context.receive(context.guest, "key_request")
    if not isinstance(point, bytes) or len(point) != curve.POINT_BYTES:
        raise TaskError("bad_message", f"{context.guest} relayed something else than a point")
    try:
        return curve.blind(secret, np.frombuffer(point, np.uint8)).tobytes()
    except ValueError as error:
        raise TaskError("bad_message", f"{context.guest} relayed a bad point: {error}") from error
