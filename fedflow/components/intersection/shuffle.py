"""The key of a shuffle, which all hosts know and the guest does not.

The key comes from group Diffie-Hellman (Steiner, Tsudik and Waidner, 1996), relayed by the guest. For each host,
the guest has a fixed point blinded by all the other hosts, and hands it over. That host adds its own secret and
keeps the result. The guest never sees the point blinded by every host.
"""

import numpy as np

from fedflow.components.receiving import receive, shaped, typed
from fedflow.crypto import curve
from fedflow.runtime.context import Context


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
    def read(sent: object) -> bytes:
        point = shaped(np.frombuffer(typed(sent, bytes), np.uint8), np.uint8, (curve.POINT_BYTES,))
        return curve.blind(secret, point).tobytes()

    return receive(context, context.guest, "key_request", read)
