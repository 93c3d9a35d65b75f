"""Which of a home's files belong with a snapshot of its database.

What jobs and attempts wrote after that moment is left out: a restored site would take it for its own later work.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fedflow.home import Home
from fedflow.store import removal_files, tables
from fedflow.store.job_folders import MEMBER_CONF
from fedflow.store.snapshot import Snapshot

_ATTEMPT = re.compile(r"(?:checkpoints-)?([0-9]+)(?:\..*)?")
_OF_A_PROCESS = ("assignment.json", "process.jsonl")  # they name this home and this machine's processes
_OF_A_RUNNING_ATTEMPT = ("results.jsonl", "summary.json", "job_dsl.json", MEMBER_CONF)


@dataclass(frozen=True)
class Contents:
    job_ids: list[str]
    attempts: dict[tuple[str, ...], str]  # the state, by job, role, party, component and number
    needed: set[str]  # tables' versions and models. Retention may remove anything else without a change to the rows.
    outputs: set[str]

    @classmethod
    def of(cls, home: Home, snapshot: Snapshot) -> "Contents":
        versions = (tables.path(home, version_id) for (version_id,) in snapshot.select("table_version", "id"))
        needed = {str(path.relative_to(home.root)) for path in versions}
        attempts, outputs = {}, set[str]()
        columns = ("job_id", "role", "party", "component", "number", "state", "record")
        for *key, state, record in snapshot.select("attempt", *columns):
            attempts[tuple(map(str, key))] = state
            for output in json.loads(record).get("outputs", ()):
                (needed if output["kind"] == "model" else outputs).add(output["path"])
        return cls([job_id for (job_id,) in snapshot.select("job", "id")], attempts, needed, outputs)

    def paths(self, home: Home) -> Iterator[Path]:
        """Those that are needed come first, so that they have the least time to be removed in."""
        yield from (home.root / path for path in sorted(self.needed))
        for job_id in self.job_ids:
            for folder in removal_files.folders_of(home, job_id):
                yield from (path for path in files_under(folder) if self._belongs(path.relative_to(home.root).parts))
        yield from (home.root / "logs").glob("*.*")  # the server's own

    def _belongs(self, parts: tuple[str, ...]) -> bool:
        top, depth = parts[0], 6 if parts[0] == "jobs" else 5
        if len(parts) <= depth or not (named := _ATTEMPT.fullmatch(parts[depth])):
            return True
        state = self.attempts.get((*parts[1:5], named[1]), "waiting")
        if state == "waiting":
            return False
        if top == "jobs" and parts[depth].isdigit():
            inside = "/".join(parts[depth + 1 :])
            return inside in _OF_A_RUNNING_ATTEMPT if state == "running" else inside not in _OF_A_PROCESS
        return state != "running" or top in ("jobs", "logs")


def files_under(folder: Path) -> Iterator[Path]:
    """A folder that vanishes meanwhile is passed over, but not one that cannot be read."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for inside, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (Path(inside, name) for name in sorted(names) if not name.endswith(".partial"))
