"""Where attempts on other machines reach their site.

The port has a key of its own, so that a standalone site has one too, and a change of the site's identity cuts off no
attempt. A credential is a keyed hash of its attempt's name: it is checked with no record kept, also after a restart.
"""

import asyncio
import hmac
import json
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import TypeAdapter, ValidationError

from fedflow.federation import identity
from fedflow.federation.channel import Channel, Header
from fedflow.federation.counter import Caller, refusal
from fedflow.home import AttemptKey, Home
from fedflow.spec import frames
from fedflow.spec.causes import TaskError

_HELLO_SECONDS = 10
_KEY = TypeAdapter(AttemptKey)

Serve = Callable[[Channel, Caller], Awaitable[None]]


class WorkerPort:
    def __init__(self, home: Home) -> None:
        self._file = home.worker_key
        if not self._file.exists():
            identity.write(self._file, identity.generate(0))
        keys = identity.parse(self._file.read_bytes())
        self._secret = keys.seal.private_bytes_raw()  # used for nothing else
        self.certificate = keys.certificate.public_bytes(Encoding.PEM).decode()

    def credential(self, key: AttemptKey) -> str:
        return hmac.new(self._secret, json.dumps(key).encode(), "sha256").hexdigest()

    async def listen(self, serve: Serve, is_live: Callable[[AttemptKey], bool], host: str, port: int) -> asyncio.Server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
        context.load_cert_chain(self._file)

        async def admit(channel: Channel) -> None:
            with suppress(OSError, asyncio.CancelledError):
                key = self._identify(await asyncio.wait_for(channel.greeting(), _HELLO_SECONDS))
                if key and is_live(key):
                    channel.write(frames.head({"op": "welcome"}))
                    await serve(channel, Caller(key, partial(is_live, key)))
                else:
                    channel.write(refusal(TaskError("lost", "the site runs no attempt with this credential")))
            channel.transport.close()

        return await asyncio.get_running_loop().create_server(
            partial(Channel, admit), host, port, ssl=context, ssl_handshake_timeout=_HELLO_SECONDS, backlog=1024
        )

    def _identify(self, hello: Header) -> AttemptKey | None:
        try:
            key = _KEY.validate_python(hello.get("attempt"))
        except ValidationError:
            return None
        shown = str(hello.get("credential")).encode(errors="replace")
        return key if hmac.compare_digest(shown, self.credential(key).encode()) else None
