"""checkpoint/list and checkpoint/get."""

from datetime import UTC, datetime

from flask import Response, request
from pydantic import Field

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services.arguments import Arguments
from fedflow.services.disclosure import reads
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.services.trained import checkpoints
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.members import Role
from fedflow.spec.plan import Json


class Place(Arguments):
    role: Role
    party_id: int
    model_id: str
    model_version: str
    component_name: str

    def find(self, site: Site) -> tasks.Task:
        job = checkpoints.training_job(site, self.model_version, self.model_id)
        return checkpoints.find_task(site, job, self.component_name, self.role, self.party_id)


class Step(Place):
    step_index: int | None = Field(None, ge=0)
    step_name: str | None = None


def list_checkpoints(site: Site) -> Response:
    task = envelope.read(Place).find(site)
    return envelope.success(data=[_entry(task, found, {}) for found in checkpoints.listing(site, task)])


def get_checkpoint(site: Site) -> Response:
    given = envelope.read(Step)
    if (given.step_index is None) == (given.step_name is None):
        raise Invalid("Give either step_index or step_name.")
    if given.step_name not in (None, checkpoints.STEP_NAME):
        raise NotFound(f"Every checkpoint is named {checkpoints.STEP_NAME!r}. Use step_index.")
    task = given.find(site)
    found, model = checkpoints.read(site, task, given.step_index)
    reads.record(site, "read", route=request.path, **task.place, step=found.step)
    return envelope.success(data=_entry(task, found, model))


def _entry(task: tasks.Task, checkpoint: checkpoints.Checkpoint, model: Json) -> Json:
    return {
        "step_index": checkpoint.step,
        "step_name": checkpoints.STEP_NAME,
        "create_time": datetime.fromtimestamp(checkpoint.created, UTC).replace(tzinfo=None).isoformat(),
        "models": {task.component.module: model},
    }


ROUTES: Routes = {
    ("POST", "checkpoint/list"): ("viewer", list_checkpoints),
    ("POST", "checkpoint/get"): ("submitter", get_checkpoint),
}
