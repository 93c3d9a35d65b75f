"""Count the open jobs. The index on their state keeps the cost from following the history."""

from collections import Counter
from dataclasses import dataclass

from peewee import SQL, fn

from fedflow.spec.states import State
from fedflow.store.database import Database
from fedflow.store.schema import JobRow

_OPEN = [state for state in State if not state.ended]


@dataclass(frozen=True)
class Census:
    by_state: dict[State, int]
    in_line: int  # those that wait, and are neither held nor following another job


def take(db: Database) -> Census:
    query = JobRow.select(JobRow.state, JobRow.phase, fn.COUNT(SQL("*")).alias("jobs"))
    rows = db.rows(query.where(JobRow.state.in_([each.value for each in _OPEN])).group_by(JobRow.state, JobRow.phase))
    counts, in_line = Counter[str](), 0
    for row in rows:
        counts[row["state"]] += row["jobs"]
        in_line += row["jobs"] if row["state"] == State.WAITING and row["phase"] != "aside" else 0
    return Census({state: counts[state] for state in _OPEN}, in_line)
