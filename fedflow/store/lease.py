"""One scheduler per database. Taking the lease raises the epoch, which fences every earlier holder."""

from dataclasses import dataclass
from typing import Any

from fedflow.spec.errors import Conflict
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import SiteRow


class Fenced(Conflict):
    """Another scheduler has taken over."""


@dataclass(frozen=True)
class Lease:
    """A holder shows that it lives by raising `renewals`, so nobody compares clocks."""

    epoch: int
    holder: str | None
    renewals: int  # by this holder


def read(db: Database) -> Lease:
    return Lease(**db.rows(_lease())[0])


def take(db: Database, seen: Lease, holder: str) -> int | None:
    """The new epoch, unless the lease was renewed or taken since it was seen."""
    update = SiteRow.update(epoch=seen.epoch + 1, holder=holder, renewals=0)
    with db.writing():
        taken = db.change(update.where(SiteRow.epoch == seen.epoch, SiteRow.renewals == seen.renewals))
    return seen.epoch + 1 if taken else None


def renew(db: Database, epoch: int) -> None:
    with db.writing():
        check(db, epoch)
        db.change(_renewal())


def release(db: Database, epoch: int) -> None:
    with db.writing():
        db.change(SiteRow.update(holder=None).where(SiteRow.epoch == epoch))


def start_afresh(db: Database, now: float) -> None:
    """For a restored site: no holder, and an epoch past all that the site has had since its backup.

    Those are unknown, and may stem from other restores, so it is the time in microseconds unless the clock is behind.
    """
    with db.writing():
        db.change(SiteRow.update(epoch=max(read(db).epoch + 10**6, int(now * 10**6)), holder=None, renewals=0))


def check(db: Database, epoch: int) -> None:
    """Inside a transaction, this makes sure that only the holder's writes commit."""
    if read(db).epoch != epoch:
        raise Fenced("Another server has taken over the scheduling of this site.")


@prepared
def _lease() -> Any:
    return SiteRow.select(SiteRow.epoch, SiteRow.holder, SiteRow.renewals)


@prepared
def _renewal() -> Any:
    return SiteRow.update(renewals=SiteRow.renewals + 1)
