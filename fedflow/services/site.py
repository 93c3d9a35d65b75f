"""An open site: what every service is given."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fedflow import doorbell
from fedflow.federation.questions import PATIENCE
from fedflow.home import Home
from fedflow.plugins.discovery import Failure, discover
from fedflow.spec.errors import Unavailable
from fedflow.spec.health import Health
from fedflow.spec.module import Module
from fedflow.spec.plan import Json
from fedflow.store import lease, settings
from fedflow.store.database import Database


@dataclass(frozen=True)
class Site:
    home: Home
    settings: settings.Settings
    db: Database
    modules: Mapping[str, Module]
    plugin_failures: tuple[Failure, ...] = ()

    @classmethod
    def open(cls, home: Home, flags: Mapping[str, Any] | None = None) -> "Site":
        chosen = settings.load(home, flags)
        installed = discover(chosen.plugin_folder)
        return cls(home, chosen, Database(home, chosen.database_url), installed.modules, installed.failures)

    @staticmethod
    def is_served(home: Home) -> bool:
        try:
            doorbell.connect(home.socket, timeout=2).close()
        except OSError:
            return False
        return True

    @contextmanager
    def fenced(self, epoch: int | None) -> Iterator[None]:
        """A duty's transaction, which only the scheduler of that epoch can commit. None: a user asked for the work."""
        with self.db.writing():
            if epoch is not None:
                lease.check(self.db, epoch)
            yield

    def wake(self) -> None:
        doorbell.ring(self.home.socket)

    def ask(self, party: int, topic: str, body: Json | None = None) -> Json:
        """Put a question to a peer's site; `operation/answers.py` lists the topics. The answer is not yet checked."""
        question = {"op": "ask", "party": party, "topic": topic, "body": body or {}}
        try:
            with doorbell.connect(self.home.socket, timeout=PATIENCE + 5) as connection:
                reply = doorbell.call(connection, question)[0]
        except OSError as error:
            raise Unavailable("this site's scheduler is not running") from error
        if "body" not in reply:
            raise Unavailable(reply["problem"])
        return dict(reply["body"])

    def health(self) -> Health:
        try:
            with doorbell.connect(self.home.socket, timeout=2) as connection:
                return Health.model_validate(doorbell.call(connection, {"op": "health"})[0]["health"])
        except OSError:
            return Health(problem="this site's scheduler is not running")
