"""Deployed models. A deployment is a version that stands for a training job and the DSL to predict with."""

import json
from dataclasses import dataclass

from fedflow.spec.plan import Json
from fedflow.store.database import Database
from fedflow.store.schema import DeploymentRow


@dataclass(frozen=True)
class Deployment:
    version: str
    job_id: str
    dsl: Json
    created: float
    implied: tuple[str, ...] = ()  # components of the DSL that were not asked for, but that the rest read from


def add(db: Database, deployment: Deployment) -> None:
    texts = {"dsl": json.dumps(deployment.dsl), "implied": json.dumps(deployment.implied)}
    with db.writing():
        db.change(DeploymentRow.insert(vars(deployment) | texts))


def find(db: Database, version: str) -> Deployment | None:
    row = db.row(DeploymentRow.select().where(DeploymentRow.version == version))
    if row is None:
        return None
    implied = tuple(json.loads(row["implied"] or "[]"))
    return Deployment(row["version"], row["job_id"], json.loads(row["dsl"]), row["created"], implied)


def of_job(db: Database, job_id: str) -> list[str]:
    """The versions that were deployed from a training job."""
    query = DeploymentRow.select(DeploymentRow.version).where(DeploymentRow.job_id == job_id)
    return [row["version"] for row in db.rows(query.order_by(DeploymentRow.version))]


def remove(db: Database, version: str) -> None:
    with db.writing():
        db.change(DeploymentRow.delete().where(DeploymentRow.version == version))
