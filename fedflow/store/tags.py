"""Job tags as things of their own: a tag exists once it is declared, or while a job carries it."""

from dataclasses import replace

from peewee import chunked

from fedflow.store import jobs, labels
from fedflow.store.database import Database
from fedflow.store.schema import JobTagRow, TagRow

_BATCH = 500


def descriptions(db: Database) -> dict[str, str | None]:
    """Of every tag, in the order of their names."""
    carried = dict.fromkeys(row["tag"] for row in db.rows(JobTagRow.select(JobTagRow.tag).distinct()))
    known = carried | {row["name"]: row["description"] for row in db.rows(TagRow.select())}
    return {name: known[name] for name in sorted(known)}


def declare(db: Database, name: str, description: str | None) -> None:
    with db.writing():
        db.change(TagRow.insert(name=name, description=description).on_conflict_replace())


def retire(db: Database, name: str, successor: str | None = None) -> None:
    """The jobs that carried it get the successor in its place."""
    with db.writing():
        db.change(TagRow.delete().where(TagRow.name == name))
        carriers = [row["job_id"] for row in db.rows(JobTagRow.select().where(JobTagRow.tag == name))]
        for batch in chunked(carriers, _BATCH):
            found = jobs.load(db, batch)
            for job_id, old in labels.read(db, batch).items():
                kept = [successor if tag == name else tag for tag in old.tags]
                labels.write(db, found[job_id], replace(old, tags=tuple(filter(None, kept))))
