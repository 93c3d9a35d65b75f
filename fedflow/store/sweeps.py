"""Store sweeps and their trials. A trial's key is its number, so none can be submitted twice."""

from collections.abc import Collection
from typing import Any

from pydantic import TypeAdapter

from fedflow.spec.errors import Conflict
from fedflow.spec.job import Status as JobStatus
from fedflow.spec.states import TRANSITIONS, State
from fedflow.spec.sweep import Definition, Status, Sweep, Trial
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import JobRow, SweepRow, TrialRow

_STATUS = TypeAdapter(Status)
_TRIAL = TypeAdapter(Trial)
_JOB_STATUS = TypeAdapter(JobStatus)


def insert(db: Database, sweep: Sweep) -> None:
    row = {"id": sweep.id, "name": sweep.name, "definition": sweep.definition.model_dump_json()}
    with db.writing():
        if sweep.name and (owner := find(db, sweep.name)):
            raise Conflict(f"Sweep {owner.id} already has the name {sweep.name}. Choose another.")
        db.change(SweepRow.insert(**row, **_status_columns(sweep)))


def save(db: Database, sweep: Sweep) -> None:
    """Inside the transaction that read it."""
    db.change(SweepRow.update(**_status_columns(sweep)).where(SweepRow.id == sweep.id))


def find(db: Database, id_or_name: str) -> Sweep | None:
    row = db.row(SweepRow.select().where((SweepRow.id if id_or_name.isdigit() else SweepRow.name) == id_or_name))
    return _sweep(row) if row else None


def running(db: Database) -> list[Sweep]:
    found = [_sweep(row) for row in db.rows(_running())]
    return sorted(found, key=lambda sweep: sweep.id)


def page(db: Database, offset: int, limit: int) -> tuple[list[Sweep], int]:
    """Newest first, and how many there are."""
    rows = db.rows(SweepRow.select().order_by(SweepRow.id.desc()).offset(offset).limit(limit))
    return [_sweep(row) for row in rows], db.count(SweepRow.select(SweepRow.id))


def add_trial(db: Database, sweep_id: str, trial: Trial) -> None:
    db.change(TrialRow.insert(sweep_id=sweep_id, number=trial.number, job_id=trial.job_id, **_trial_columns(trial)))


def save_trial(db: Database, sweep_id: str, trial: Trial) -> None:
    update = TrialRow.update(**_trial_columns(trial))
    db.change(update.where(TrialRow.sweep_id == sweep_id, TrialRow.number == trial.number))


def trials(db: Database, sweep_id: str, *, only_open: bool = False) -> list[Trial]:
    query = TrialRow.select(TrialRow.record).where(TrialRow.sweep_id == sweep_id).order_by(TrialRow.number)
    if only_open:
        query = query.where(TrialRow.state.in_([state.value for state in TRANSITIONS]))
    return [_TRIAL.validate_json(row["record"]) for row in db.rows(query)]


def job_ids(db: Database, sweep_id: str) -> list[str]:
    """Of the trials' jobs that have not been removed, oldest first."""
    query = TrialRow.select(TrialRow.job_id).join(JobRow, on=JobRow.id == TrialRow.job_id)
    return [row["job_id"] for row in db.rows(query.where(TrialRow.sweep_id == sweep_id).order_by(TrialRow.number))]


def reruns(db: Database, ids: Collection[str]) -> dict[str, int]:
    """How often each of these jobs has been rerun. One that was removed is left out."""
    rows = db.rows(JobRow.select(JobRow.id, JobRow.status).where(JobRow.id.in_(list(ids))))
    return {row["id"]: _JOB_STATUS.validate_json(row["status"]).run for row in rows}


def _sweep(row: dict[str, Any]) -> Sweep:
    definition = Definition.model_validate_json(row["definition"])
    return Sweep(row["id"], row["name"], definition, _STATUS.validate_json(row["status"]))


def _status_columns(sweep: Sweep) -> dict[str, str]:
    return {"state": sweep.state.value, "status": _STATUS.dump_json(sweep.status).decode()}


def _trial_columns(trial: Trial) -> dict[str, str]:
    return {"state": trial.state.value, "record": _TRIAL.dump_json(trial).decode()}


@prepared
def _running() -> Any:
    return SweepRow.select().where(SweepRow.state == State.RUNNING.value)
