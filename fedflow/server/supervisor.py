"""`fedflow server`: start gunicorn and the site process, and start either again when it dies or hangs."""

import dataclasses
import gc
import logging
import os
import select
import signal
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from fedflow.home import Home
from fedflow.logs import ServerFormatter, start_logging
from fedflow.scheduler import policy
from fedflow.server import site_process, web
from fedflow.server.app import create_app
from fedflow.server.log_file import LogFile
from fedflow.server.watchdog import Watchdog
from fedflow.services.operation import parties
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, FedflowError, Invalid, Unavailable
from fedflow.store import ballast
from fedflow.store.settings import Settings

log = logging.getLogger(__name__)
_CANNOT_START = 78  # a child's exit status when starting it again would not help
_WATCHED = "site process"
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)


def serve(home: Home, flags: Mapping[str, Any]) -> int:
    """Run in the foreground until SIGTERM or SIGINT. Running attempts go on, and the next server adopts them."""
    start_logging(ServerFormatter("text"))
    os.umask(0o077)
    ballast.drop_if_full(home)  # even opening the database takes room
    site = Site.open(home, flags)
    _log_as_set(site)
    _check_modules(site)
    if not site.settings.standalone:
        parties.card(site)  # fails now, and clearly, if the keys are missing
    with _listen(site.settings) as listener:
        settings = site.settings.model_copy(update={"port": listener.getsockname()[1]})
        site = dataclasses.replace(site, settings=settings)
        app = create_app(site)
        site.db.close()
        gc.freeze()  # keeps the pages that the children share from being copied
        log.info("%s, in %s", "Standalone site" if settings.standalone else f"Party {settings.party_id}", home.root)
        log.info("Listening at %s", settings.base_url)
        family = _Family()

        def run_site() -> None:
            listener.close()
            family.follow()
            site_process.run(site, family.watchdog.pulse)

        def run_web() -> None:
            web.run(site, app, listener, partial(family.follow, parent=os.getpid()))

        return family.supervise({_WATCHED: run_site, "API": run_web})


def _log_as_set(site: Site) -> None:
    settings = site.settings
    file = LogFile(site.home.server_log, round(settings.log_file_mb * 10**6), settings.log_files)
    start_logging(ServerFormatter(settings.log_format, settings.party_id), [file] if settings.log_files else [])


def _check_modules(site: Site) -> None:
    for failure in site.plugin_failures:
        log.error("The plug-in %s is not loaded: %s", failure.plugin, failure.problem)
    try:
        policy.check_settings(site.settings, site.modules)
    except Invalid as error:
        if not site.plugin_failures:
            raise
        log.warning("Unless these are kinds of a plug-in that is not loaded: %s", error)


class _Family:
    def __init__(self) -> None:
        self.watchdog = Watchdog()
        self._children: dict[int, str] = {}
        self._lifeline, self._lifeline_end = os.pipe()  # closes when the supervisor dies, however it dies
        self._signals, self._signals_end = os.pipe()

    def follow(self, parent: int | None = None) -> None:
        """In a descendant: die with the supervisor, and at once, because the next server needs the ports.

        gunicorn's master forks, so it gets no thread: its workers name it as their `parent`, and take it along.
        """

        def watch() -> None:
            os.read(self._lifeline, 1)
            if parent is not None and os.getppid() == parent:  # or it has died, and its pid may be another's
                with suppress(ProcessLookupError):
                    os.kill(parent, signal.SIGKILL)
            os._exit(1)

        threading.Thread(target=watch, name="lifeline", daemon=True).start()

    def supervise(self, bodies: Mapping[str, Callable[[], None]]) -> int:
        os.set_blocking(self._signals_end, False)
        signal.set_wakeup_fd(self._signals_end, warn_on_full_buffer=False)
        for number in _SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: None)
        started = dict.fromkeys(bodies, -1.0)
        try:
            while True:
                for name, body in bodies.items():
                    if name not in self._children.values() and time.monotonic() - started[name] > 1:
                        started[name] = time.monotonic()
                        self._children[self._fork(body)] = name
                if self._told_to_stop(1.0):
                    return 0
                if self.watchdog.has_lapsed():
                    for pid in [pid for pid, name in self._children.items() if name == _WATCHED]:
                        log.error("The %s has stopped working; killing it", _WATCHED)
                        os.kill(pid, signal.SIGKILL)
                for name, status in self._reap():
                    if status == _CANNOT_START:
                        return 1
                    log.warning("The %s ended with status %s; starting it again", name, status)
        finally:
            self._stop_children()

    def _told_to_stop(self, patience: float) -> bool:
        caught = os.read(self._signals, 256) if select.select([self._signals], [], [], patience)[0] else b""
        return any(number != signal.SIGCHLD for number in caught)

    def _reap(self) -> list[tuple[str, int]]:
        ended = [(pid, status) for pid, status in (os.waitpid(pid, os.WNOHANG) for pid in self._children) if pid]
        return [(self._children.pop(pid), os.waitstatus_to_exitcode(status)) for pid, status in ended]

    def _stop_children(self) -> None:
        for number, patience in ((signal.SIGTERM, 8.0), (signal.SIGKILL, 2.0)):
            for pid in self._children:
                os.kill(pid, number)
            give_up = time.monotonic() + patience
            while self._children and time.monotonic() < give_up:
                self._told_to_stop(0.1)
                self._reap()

    def _fork(self, body: Callable[[], None]) -> int:
        if pid := os.fork():
            return pid
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            for number in _SIGNALS:
                # A terminal signals the whole group; the supervisor then stops its children in good order.
                signal.signal(number, signal.SIG_IGN if number in (signal.SIGINT, signal.SIGHUP) else signal.SIG_DFL)
            for descriptor in (self._lifeline_end, self._signals, self._signals_end):
                os.close(descriptor)
            body()
            status = 0
        except SystemExit as exit:
            status = exit.code if isinstance(exit.code, int) else 0
        except FedflowError as error:
            log.error("%s", error)
            status = 1 if isinstance(error, Unavailable) else _CANNOT_START
        except BaseException:  # a forked child must never return into the supervisor's code
            log.exception("A process of the server failed")
        finally:
            os._exit(status)


def _listen(settings: Settings) -> socket.socket:
    if settings.tls_certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(settings.tls_certificate, settings.tls_key, password=_refuse_passphrase)
        except OSError as error:
            raise Invalid(f"tls_certificate and tls_key cannot be used: {error}") from error
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Conflict(
            f"Cannot listen on {settings.host}:{settings.port}: {reason}. Is a server running? Or use another --port."
        ) from error


def _refuse_passphrase() -> str:
    """gunicorn loads the key for each connection, and OpenSSL would ask on the terminal every time."""
    raise Invalid("tls_key has a passphrase. Give the server a copy without one, which only its user can read.")
