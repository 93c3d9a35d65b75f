"""Remove old logs, intermediate tables, replaced versions and events.

The survey takes its time outside any transaction. Each choice is then checked again, and carried out, inside one, so a
submit, a rerun or a pin comes either before it and is respected, or after it and finds the files gone.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fedflow.services import removal, retention_survey
from fedflow.services.lifecycle_needs import Needs
from fedflow.services.retention_choice import DAY, Choice, Item, Limits, Tally, choose
from fedflow.services.site import Site
from fedflow.store import lease, lifecycle, removal_files, tables

log = logging.getLogger(__name__)
_BATCH = 100
_EVENT_BATCH = 5000


@dataclass(frozen=True)
class Cleaned:
    limits: Limits
    removed: list[tuple[Choice, int]]  # each with the bytes that it frees
    events: int
    left: int | None  # the bytes that count against the budget afterwards

    @property
    def freed(self) -> int:
        return sum(freed for _, freed in self.removed)

    @property
    def shortfall(self) -> str | None:
        if self.left is None or self.limits.budget is None or self.left <= self.limits.budget:
            return None
        return (
            f"The disk budget of {self.limits.budget:,} bytes cannot be met: {self.left:,} bytes stay, "
            "in current tables and in files that are pinned or in use."
        )


def configured(site: Site) -> Limits:
    return Limits.model_construct(**{name: getattr(site.settings, name) for name in Limits.model_fields})


def enforce(site: Site, epoch: int, now: float) -> None:
    """A site with no limit deletes nothing unasked, not even strays: its database may be the wrong one."""
    removal.finish(site)
    limits = configured(site)
    if not limits.model_dump(exclude_none=True):
        return
    cleaned = clean(site, limits, now, epoch=epoch)
    if cleaned.removed or cleaned.events:
        counts = len(cleaned.removed), cleaned.events, cleaned.freed
        log.info("Retention removed %d items and %d events, and freed %d bytes", *counts)
    if cleaned.shortfall:
        log.warning("%s", cleaned.shortfall)


def clean(site: Site, limits: Limits, now: float, *, dry_run: bool = False, epoch: int | None = None) -> Cleaned:
    """`epoch` is the scheduler's, for a run that no user asked for."""
    newest = lifecycle.newest_event(site.db) if dry_run else retention_survey.index_checkpoints(site)
    needs = Needs(site)
    seen = retention_survey.survey(site, needs, limits, now)
    chosen = choose(seen.items, seen.used, limits, now)
    first_kept = _first_kept_event(site, limits, newest, now)
    if dry_run:
        events = lifecycle.count_events(site.db, first_kept)
    else:
        chosen = list(_carry_out(site, needs, chosen, epoch))
        events = _delete_events(site, first_kept, epoch)
        removal.finish(site)
    tally = Tally()
    removed = [(choice, tally.add(choice.item)) for choice in chosen]
    return Cleaned(limits, removed, events, None if seen.used is None else seen.used - tally.freed)


def _carry_out(site: Site, needs: Needs, chosen: Sequence[Choice], epoch: int | None) -> Iterator[Choice]:
    for start in range(0, len(chosen), _BATCH):
        batch = chosen[start : start + _BATCH]
        job_ids = {choice.item.job_id for choice in batch if choice.item.job_id}
        versions = {c.item.version_id: c.item.table for c in batch if c.item.version_id and c.item.table}
        with _writing(site, epoch):
            free = retention_survey.find_free(site, needs, job_ids, versions)
            batch = [choice for choice in batch if _is_still_free(choice.item, free)]
            for choice in batch:
                _discard(site, choice.item)
        for choice in batch:  # after its row, so that a kill leaves a stray rather than a version without a file
            if choice.item.version_id:
                tables.path(site.home, choice.item.version_id).unlink(missing_ok=True)
        removal_files.empty_bins(site.home)
        yield from batch


def _is_still_free(item: Item, free: retention_survey.Free) -> bool:
    if item.job_id is None:
        return item.kind == "stray" or item.version_id in free.versions
    unchanged = free.ends.get(item.job_id) == item.since  # a whole rerun may have come and gone
    return unchanged and (item.kind == "logs" or item.job_id in free.outputs)


def _discard(site: Site, item: Item) -> None:
    if item.job_id:
        for path in retention_survey.paths(site, item.kind, item.job_id):
            removal_files.discard(site.home, path)
        if item.kind == "intermediate":
            lifecycle.withdraw_outputs(site.db, item.job_id)
    elif item.version_id and item.kind != "stray":
        lifecycle.delete_version(site.db, item.version_id)


def _first_kept_event(site: Site, limits: Limits, newest: int, now: float) -> int:
    """The newest always stays, or the database could give its id out again."""
    if limits.keep_logs_days is None:
        return 0
    return min(newest, lifecycle.first_event_since(site.db, now - limits.keep_logs_days * DAY) or newest)


def _delete_events(site: Site, first_kept: int, epoch: int | None) -> int:
    total, deleted = 0, _EVENT_BATCH
    while first_kept and deleted == _EVENT_BATCH:
        with _writing(site, epoch):
            deleted = lifecycle.delete_events(site.db, first_kept, _EVENT_BATCH)
        total += deleted
    return total


@contextmanager
def _writing(site: Site, epoch: int | None) -> Iterator[None]:
    with site.db.writing():
        if epoch is not None:
            lease.check(site.db, epoch)
        yield
