"""Remove old logs, intermediate tables, replaced versions and events.

The survey takes its time outside any transaction. Each choice is then checked again, and carried out, inside one, so a
submit, a rerun or a pin comes either before it and is respected, or after it and finds the files gone.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fedflow.services.lifecycle import removal, retention_survey
from fedflow.services.lifecycle.needs import Needs
from fedflow.services.lifecycle.retention_choice import DAY, Choice, Item, Limits, Tally, choose
from fedflow.services.site import Site
from fedflow.store import events, lifecycle, removal_files

log = logging.getLogger(__name__)
_BATCH = 100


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
    """`epoch` is the scheduler's, for a run that no user asked for.

    Such a run leaves strays alone, because with the wrong database every upload looks like one.
    """
    if not dry_run:
        removal.finish(site)
        retention_survey.index_checkpoints(site)
    needs = Needs(site)
    seen = retention_survey.survey(site, needs, limits, now)
    items = [item for item in seen.items if epoch is None or item.kind != "stray"]
    chosen, pruned = choose(items, seen.used, limits, now), 0
    if not dry_run:
        chosen = list(_carry_out(site, needs, chosen, epoch))
    if limits.keep_logs_days is not None:
        pruned = (lifecycle.count_old_events if dry_run else events.prune)(site.db, now - limits.keep_logs_days * DAY)
    tally = Tally()
    removed = [(choice, tally.add(choice.item)) for choice in chosen]
    return Cleaned(limits, removed, pruned, None if seen.used is None else seen.used - tally.freed)


def _carry_out(site: Site, needs: Needs, chosen: Sequence[Choice], epoch: int | None) -> Iterator[Choice]:
    for start in range(0, len(chosen), _BATCH):
        batch = chosen[start : start + _BATCH]
        job_ids = {choice.item.job_id for choice in batch if choice.item.job_id}
        versions = {c.item.version_id: c.item.table for c in batch if c.item.version_id and c.item.table}
        with site.fenced(epoch):
            free = retention_survey.find_free(site, needs, job_ids, versions)
            batch = [choice for choice in batch if _is_still_free(choice.item, free)]
            for choice in batch:
                _discard(site, choice.item)
        # After their rows, so that a kill leaves a stray rather than a version without a file.
        removal.discard_versions(site, [choice.item.version_id for choice in batch if choice.item.version_id])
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
