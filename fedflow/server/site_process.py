"""The site process: the scheduler in one thread, the links and mailboxes on an event loop in another."""

import asyncio
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler

from fedflow.executors.choice import open_executor
from fedflow.executors.executor import Executor
from fedflow.executors.remote import RemoteExecutor
from fedflow.federation import identity, rotation
from fedflow.federation.boot import name_this_boot
from fedflow.federation.border import Border
from fedflow.federation.counter import Counter
from fedflow.federation.letters import Letter, Route
from fedflow.federation.links import Links
from fedflow.federation.mailboxes import Mailboxes
from fedflow.federation.questions import Questions
from fedflow.home import publish
from fedflow.scheduler.exchange import Exchange
from fedflow.scheduler.refusals import Refusals
from fedflow.scheduler.tick import Scheduler
from fedflow.server import election
from fedflow.server.duties import Every, catch_up, every_duty
from fedflow.services.operation import answers
from fedflow.services.site import Site
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Conflict, Unavailable
from fedflow.spec.health import Health, Load, name_digest
from fedflow.store import ballast, lease, peers

log = logging.getLogger(__name__)
POLL_SECONDS = 0.5
STALL_SECONDS = 10.0
_BEAT_SECONDS = 1.0


def run(site: Site, pulse: Callable[[], None]) -> None:
    """`pulse` tells the supervisor that this process works; without it, the process is killed and started again."""
    sys.setswitchinterval(0.001)  # a tick must not hold up messages for the default 5 ms at a time
    ballast.drop_if_full(site.home)  # starting writes a few small files
    executor = open_executor(site.home, site.settings)
    try:
        epoch = election.win(site.db, pulse)
        asyncio.run(_SiteProcess(site, executor, epoch).serve(pulse))
        with suppress(Unavailable):
            lease.release(site.db, epoch)
    finally:
        executor.close()


class _SiteProcess:
    def __init__(self, site: Site, executor: Executor, epoch: int) -> None:
        self._site, self._executor, self._epoch = site, executor, epoch
        home, party = site.home, site.settings.party_id
        boot = name_this_boot(home)
        self._refusals = Refusals(site.db, epoch)
        border = self._border = Border(home, site.settings, site.modules, self._refuse)
        self._mailboxes = Mailboxes(home.mail, party, None if party is None else identity.seal_key(home), border)
        self._exchange = Exchange(site.db, home, site.settings, site.modules, epoch, self._send)
        versions = {name_digest(name): module.version for name, module in site.modules.items()}
        proxy = site.settings.peer_proxy
        self._links = Links(home, self._mailboxes, self._on_message, self._on_link_change, proxy, versions)
        self._questions = Questions(self._links.send, partial(answers.answer, site))
        self._scheduler = Scheduler(
            site.db,
            home,
            site.settings,
            site.modules,
            epoch,
            boot,
            executor,
            self._exchange,
            lambda: self._links.reachable,
            self._publish,
        )
        self._woken = threading.Event()
        self._stopping = False
        self._ticked: float | None = None
        self._problem: str | None = "this site is starting"
        self._load: Load | None = None
        self._cards: dict[int, identity.Card] = {}
        self._stored_cards: dict[int, str] = {}

    async def serve(self, pulse: Callable[[], None]) -> None:
        site = self._site
        self._loop = asyncio.get_running_loop()
        self._routed, stop = asyncio.Event(), asyncio.Event()
        duties = BackgroundScheduler(timezone="UTC", job_defaults={"coalesce": True, "misfire_grace_time": None})
        start = datetime.now(UTC)  # the same for all, so that an idle site wakes once for several
        duties.add_job(self._woken.set, Every(POLL_SECONDS), next_run_time=start)
        duties.add_job(self._renew, Every(election.RENEW_SECONDS), next_run_time=start)
        for duty in every_duty(site.settings):
            duties.add_job(duty.run, Every(duty.seconds), [site, self._epoch], next_run_time=start)
        duties.start()
        self._beat(duties, pulse)
        await asyncio.to_thread(self._executor.wait_until_ready)
        self._ticked = time.monotonic()
        ticking = threading.Thread(target=self._tick_when_woken, name="scheduler", daemon=True)
        ticking.start()
        self._woken.set()

        # Until the first tick has said which attempts are live, their letters would be dropped.
        await self._routed.wait()
        with publish(site.home.url_file, durable=False) as file:
            file.write(f"{site.settings.local_url}\n".encode())
        servers = await self._listen()
        log.info("Ready for jobs, with %d slots", site.settings.slots)

        self._loop.add_signal_handler(signal.SIGTERM, stop.set)
        await stop.wait()
        self._stopping = True
        self._woken.set()
        duties.shutdown(wait=False)
        ticking.join(5)
        if count := self._scheduler.count_running():
            log.warning("%d tasks go on running. Start the server again to let them finish, or to stop them", count)
        for path in (site.home.socket, site.home.url_file):
            path.unlink(missing_ok=True)
        for server in servers:
            server.close()

    async def _listen(self) -> list[asyncio.Server]:
        settings, executor, servers = self._site.settings, self._executor, []
        counter = Counter(self._mailboxes, self._questions, self._woken.set, self._health)
        if settings.party_id is not None and settings.peer_port:
            servers.append(await _bind("peer", self._links.listen, settings.peer_host, settings.peer_port))
        if isinstance(executor, RemoteExecutor):
            listen = partial(executor.port.listen, counter.serve, executor.is_live)
            servers.append(await _bind("worker", listen, settings.worker_host, settings.worker_port))
        return [*servers, await counter.listen(self._site.home.socket)]

    def _tick_when_woken(self) -> None:
        while self._woken.wait() and not self._stopping:
            self._woken.clear()  # before the tick, so that a wake-up during it causes another
            try:
                again = self._tick()
            except lease.Fenced as error:
                _abdicate(error)
            except Exception as error:
                # The state is in the database, so the next tick starts afresh; meanwhile /readyz says why.
                problem = f"this site's scheduler cannot work: {error}"
                if problem != self._problem:
                    log.error("A tick failed: %s", error, exc_info=not isinstance(error, Unavailable))
                self._problem = problem
                time.sleep(0.2)
            else:
                self._problem = None
                if again:
                    self._woken.set()
            self._ticked = time.monotonic()

    def _tick(self) -> bool:
        self._executor.revive()
        if not self._site.settings.standalone:
            rotation.settle(self._site.db, self._site.home)
            if (stored := peers.cards(self._site.db)) != self._stored_cards:  # reading a card checks its certificate
                self._cards = {party: identity.Card.model_validate_json(text) for party, text in stored.items()}
                self._stored_cards = stored
        self._refusals.end_jobs(time.time())
        return self._scheduler.tick()

    def _is_stalled(self) -> bool:
        return self._ticked is not None and time.monotonic() - self._ticked > STALL_SECONDS

    def _beat(self, duties: BackgroundScheduler, pulse: Callable[[], None]) -> None:
        """On the event loop, so that the pulse stops if either thread is stuck, and follows no wall clock."""
        if self._stopping:
            return
        if not self._is_stalled():
            pulse()
        catch_up(duties, datetime.now(UTC))
        self._loop.call_later(_BEAT_SECONDS, self._beat, duties, pulse)

    def _renew(self) -> None:
        try:
            if not self._is_stalled():
                lease.renew(self._site.db, self._epoch)
        except lease.Fenced as error:
            _abdicate(error)
        except Unavailable:
            pass  # ticks report it, and nobody else can take the lease meanwhile

    def _health(self) -> Health:
        problem = "this site's scheduler has stopped ticking" if self._is_stalled() else self._problem
        pending = self._scheduler.pending()
        activity = self._scheduler.tally.read(self._border.crossed)
        return Health(problem=problem, activity=activity, load=self._load, links=self._links.health(), pending=pending)

    def _publish(self, routes: dict[str, Route], load: Load) -> None:
        def apply() -> None:
            self._load = load
            self._mailboxes.set_routes(routes)
            self._links.set_cards(self._cards)  # only now: a letter that came before the routes would be dropped
            self._links.set_load(load)
            self._routed.set()

        self._loop.call_soon_threadsafe(apply)

    def _send(self, party: int, header: dict[str, Any]) -> None:
        self._loop.call_soon_threadsafe(self._links.send, party, header)

    def _on_message(self, party: int, header: dict[str, Any]) -> None:
        if header["op"] in ("ask", "answer"):
            self._questions.receive(party, header)
        else:
            self._exchange.receive(party, header)
            self._woken.set()

    def _refuse(self, letter: Letter, error: TaskError) -> None:
        self._refusals.add(letter, error)
        self._woken.set()

    def _on_link_change(self, party: int) -> None:
        self._exchange.reconnected(party)
        self._woken.set()


async def _bind(
    whom: str, listen: Callable[[str, int], Awaitable[asyncio.Server]], host: str, port: int
) -> asyncio.Server:
    try:
        return await listen(host, port)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise Conflict(f"Cannot listen for {whom}s on {host}:{port}: {reason}. See {whom}_port.") from error


def _abdicate(error: lease.Fenced) -> None:
    """Leave at once, tidying nothing: the socket and the mailboxes are the new scheduler's now."""
    log.warning("%s", error)
    os._exit(1)
