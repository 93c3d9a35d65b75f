"""Save a job's tables and move its model tag, in the transaction that stores its success."""

from fedflow.home import Home
from fedflow.scheduler.assign import find_output
from fedflow.spec import conditions
from fedflow.spec.job import Job, with_status
from fedflow.spec.module import TableName
from fedflow.spec.plan import Condition, SavedTable
from fedflow.store import grants, model_tags, tables
from fedflow.store.database import Database


def carry_out(db: Database, home: Home, job: Job, now: float) -> Job:
    """Gives the job with a remark on each thing that was done, or was not."""
    if (wishes := job.plan.on_success) is None:
        return job
    remarks = [_save(db, home, job, table, now) for table in wishes.tables]
    if wishes.model_tag:
        remarks.append(_tag(db, job, wishes.model_tag, wishes.tag_when, now))
    return with_status(job, remarks=tuple(remarks))


def _save(db: Database, home: Home, job: Job, saved: SavedTable, now: float) -> str:
    table, source = TableName(saved.namespace, saved.name), f"{saved.source.component}.{saved.source.output}"
    if (output := find_output(job, saved.source, job.plan.initiator, "table")) is None:
        return f"The table {table} was not saved: {source} was not written."
    if any(grant.names(table) and not grant.lapse(now) for grant in grants.listing(db)):  # only an admin shares rows
        return f"The table {table} was not saved: another party has a grant on that name."
    try:
        tables.add(db, tables.from_output(home, home.root / output.path, table, job.id, now), replace=True)
    except OSError as error:
        return f"The table {table} was not saved: {error.strerror or error}."
    except ValueError:  # raised, it would fail this and every later tick
        return f"The table {table} was not saved: the file of {source} is damaged."
    return f"Saved {source} as the table {table}."


def _tag(db: Database, job: Job, name: str, when: Condition | None, now: float) -> str:
    skipped = [c.name for c in job.plan.components if c.model_output and job.status.steps[c.name].bypassed]
    if skipped:
        return f"The model tag {name} was not moved: {skipped[0]} was skipped."
    try:
        if when and not conditions.holds(job, when):
            return f"The model tag {name} was not moved: {when} is false, at {conditions.measure(job, when.metric):g}."
    except conditions.Unmeasured as error:
        return f"The model tag {name} was not moved: {error}."
    model_tags.put(db, model_tags.ModelTag(name, job.id, job.id, now))
    return f"Moved the model tag {name} to this job."
