"""Choose what retention removes. No I/O: the files come as values, and the clock is an argument."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import Field

from fedflow.services.arguments import Arguments
from fedflow.spec.module import TableName

Kind = Literal["logs", "intermediate", "replaced", "stray"]
DAY, GB = 86_400, 10**9
_STRAY_SECONDS = 3600  # an upload's file is in place a moment before its row


class Limits(Arguments):
    keep_logs_days: float | None = Field(None, ge=0, le=10**6)
    keep_intermediate_days: float | None = Field(None, ge=0, le=10**6)
    keep_replaced_days: float | None = Field(None, ge=0, le=10**6)
    disk_budget_gb: float | None = Field(None, gt=0, le=10**9)

    @property
    def budget(self) -> int | None:
        return None if self.disk_budget_gb is None else round(self.disk_budget_gb * GB)

    def is_expired(self, kind: Kind, since: float, now: float) -> bool:
        if kind == "stray":
            return now - since >= _STRAY_SECONDS
        days = getattr(self, f"keep_{kind}_days")
        return days is not None and now - since >= days * DAY


class File(NamedTuple):
    """Equal for all the names of one file."""

    device: int
    inode: int
    size: int
    names: int


@dataclass(frozen=True)
class Item:
    """What goes as a whole: one job's logs, one job's tables and checkpoints, or one file among the uploads."""

    kind: Kind
    since: float
    files: tuple[File, ...]
    job_id: str | None = None
    version_id: str | None = None
    table: TableName | None = None


@dataclass(frozen=True)
class Choice:
    item: Item
    reason: str


@dataclass
class Tally:
    """A file's bytes are freed when the last of its names goes."""

    freed: int = 0
    _gone: Counter[File] = field(default_factory=Counter)

    def add(self, item: Item) -> int:
        """Gives the bytes that this item frees."""
        before = self.freed
        for file in item.files:
            self._gone[file] += 1
            self.freed += file.size if self._gone[file] == file.names else 0
        return self.freed - before


def size(files: Iterable[File]) -> int:
    return sum({(file.device, file.inode): file.size for file in files}.values())


def choose(items: Sequence[Item], used: int | None, limits: Limits, now: float) -> list[Choice]:
    """All that has expired, and then the oldest of the rest until the budget is met."""
    chosen, rest, tally = [], [], Tally()
    for item in sorted(items, key=lambda item: (item.since, item.kind, item.job_id or item.version_id)):
        if limits.is_expired(item.kind, item.since, now):
            why = "left by an interrupted write" if item.kind == "stray" else f"older than keep_{item.kind}_days"
            chosen.append(Choice(item, why))
            tally.add(item)
        elif item.kind != "stray":
            rest.append(item)
    if used is None or limits.budget is None:
        return chosen
    removable = Counter(file for item in [*(choice.item for choice in chosen), *rest] for file in item.files)
    for item in rest:
        if used - tally.freed <= limits.budget:
            break
        if any(file.size and removable[file] == file.names for file in item.files):  # or it would go for nothing
            chosen.append(Choice(item, "over disk_budget_gb"))
            tally.add(item)
    return chosen
