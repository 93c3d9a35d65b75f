"""Upload tables, and read them or a task's outputs.

`intake` and `export` are imported on first use: they load pyarrow, which an idle site does without.
"""

import fcntl
import io
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from fedflow.home import publish
from fedflow.services.arguments import TooLarge
from fedflow.services.callers import people
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, NotFound, Remark, Unavailable
from fedflow.spec.ids import table_name_problem
from fedflow.spec.module import TableName
from fedflow.store import tables


@dataclass(frozen=True)
class Uploaded:
    version: tables.Version
    notes: tuple[str, ...]  # what was detected or skipped


def upload(site: Site, table: TableName, body: Iterable[bytes], options: Mapping[str, Any], *, drop: bool) -> Uploaded:
    """`options` are fields of `intake.Options`. If anything fails, nothing is left and an older table stays."""
    check_target(site, table, drop=drop)
    with scratch_file(site) as file:
        file.writelines(body)
        with converted(site, table, file, options) as uploaded:
            tables.add(site.db, uploaded.version, replace=drop)
    return uploaded


def check_target(site: Site, table: TableName, *, drop: bool) -> None:
    """Refuse what can be refused before the work of converting."""
    faults = [Remark(part, fault) for part, text in table._asdict().items() if (fault := table_name_problem(text))]
    if faults:
        raise Invalid("That is not a valid name for a table.", faults)
    people.require_right_to_write(site, table)
    if not drop:
        tables.refuse_existing(site.db, table)


def refuse_oversize(site: Site, size: int, what: str = "An upload") -> None:
    if size > (most := site.settings.max_upload_mb) * 2**20:
        raise TooLarge(f"{what} may have at most {most:,} MB. The site's setting max_upload_mb raises that.")


class _Scratch(io.BufferedRandom):
    """It counts what it is given, because a request need not state its length."""

    def __init__(self, site: Site, path: Path) -> None:
        super().__init__(io.FileIO(str(path), "r+"))
        self._site = site

    def write(self, data: Any, /) -> int:
        refuse_oversize(self._site, self.tell() + len(data))
        return super().write(data)


@contextmanager
def scratch_file(site: Site) -> Iterator[IO[bytes]]:
    """Inside the home, because rows belong nowhere else and the system's temporary folder may be small."""
    for folder in (site.home.uploads.parent, site.home.uploads):
        folder.mkdir(mode=0o700, exist_ok=True)
    path = site.home.uploads / f".{secrets.token_hex(8)}.partial"
    try:
        path.touch(mode=0o600, exist_ok=False)
        with _Scratch(site, path) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # tells a sweep that its writer lives
            yield file
    finally:  # also when closing fails, as it does on a full disk
        path.unlink(missing_ok=True)


@contextmanager
def converted(site: Site, table: TableName, source: IO[bytes], options: Mapping[str, Any]) -> Iterator[Uploaded]:
    """Publish a scratch file as a new version, for the block to name. If the block fails, the version goes."""
    from fedflow.store import intake

    _spare_pandas()
    source.flush()
    check_size = partial(refuse_oversize, site, what="When it is unpacked, an upload")
    version_id = secrets.token_hex(16)
    path = tables.path(site.home, version_id)
    try:
        with publish(path) as target:
            result = intake.convert(Path(source.name), target, intake.Options(**options), check_size)
        version = tables.Version(
            version_id, table, time.time(), result.rows, path.stat().st_size, tuple(result.columns)
        )
        yield Uploaded(version, tuple(result.notes))
    except Unavailable:  # the commit may have gone through, and a spare file is better than a name without one
        raise
    except Exception:
        path.unlink(missing_ok=True)
        raise


def get(site: Site, table: TableName) -> tables.Version:
    if version := tables.current(site.db, table):
        return version
    raise NotFound(f"There is no table {table} at this site. `fedflow table list` shows those that there are.")


def preview(parquet: Path, offset: int, limit: int) -> tuple[list[str], list[list[Any]]]:
    """The column names, and some of the rows."""
    from fedflow.store import export

    _spare_pandas()
    return export.preview(parquet, offset, limit)


def csv_chunks(parquet: Path, limit: int | None = None) -> Iterator[bytes]:
    from fedflow.store import export

    parquet.stat()  # so that a missing file fails before a reply has begun
    _spare_pandas()
    return export.csv_chunks(parquet, limit)


def _spare_pandas() -> None:
    from fedflow.runtime.arrow import spare_pandas

    spare_pandas()
