"""Model tags: names that point at model versions, and can be moved."""

from dataclasses import dataclass

from fedflow.store.database import Database
from fedflow.store.schema import ModelTagRow


@dataclass(frozen=True)
class ModelTag:
    name: str
    version: str  # a deployment's, or the training job's id
    job_id: str  # that trained it
    moved: float


def put(db: Database, tag: ModelTag) -> None:
    with db.writing():
        db.change(ModelTagRow.insert(vars(tag)).on_conflict_replace())


def find(db: Database, name: str) -> ModelTag | None:
    row = db.row(ModelTagRow.select().where(ModelTagRow.name == name))
    return ModelTag(**row) if row else None


def of_job(db: Database, job_id: str) -> list[ModelTag]:
    query = ModelTagRow.select().where(ModelTagRow.job_id == job_id).order_by(ModelTagRow.name)
    return [ModelTag(**row) for row in db.rows(query)]


def listing(db: Database) -> list[ModelTag]:
    return [ModelTag(**row) for row in db.rows(ModelTagRow.select().order_by(ModelTagRow.name))]


def remove(db: Database, name: str) -> None:
    with db.writing():
        db.change(ModelTagRow.delete().where(ModelTagRow.name == name))
