"""Routes for the checkpoints that a training job kept."""

from datetime import datetime

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments, check
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.services.trained import checkpoints
from fedflow.spec.members import Role
from fedflow.spec.plan import Json

_CHECKPOINTS = "models/<version>/checkpoints/<component>"


class MemberChoice(Arguments):
    role: Role | None = Field(None, description="By default the initiator's, or else that of the first local member.")
    party_id: int | None = None

    def find(self, site: Site, version: str, component: str) -> tasks.Task:
        job = checkpoints.training_job(site, version)
        return checkpoints.find_task(site, job, component, self.role, self.party_id)


class CheckpointRange(MemberChoice, Paging):
    pass


class Step(Arguments):
    step: int = Field(ge=0)


class Checkpoint(views.View):
    step: int = Field(description="The epoch that it followed, counted from 0. ModelLoader takes it as step_index.")
    created_at: datetime


class CheckpointModel(Checkpoint):
    model: Json


@route("GET", _CHECKPOINTS, needs="viewer")
def list_checkpoints(site: Site, version: str, component: str, query: CheckpointRange) -> views.Page[Checkpoint]:
    """List the checkpoints that a local member kept. `version` is a training job, a deployed version or a tag."""
    found = checkpoints.listing(site, query.find(site, version, component))
    return query.page_of([Checkpoint(step=c.step, created_at=presenting.moment(c.created)) for c in found])


@route("GET", f"{_CHECKPOINTS}/<step>", needs="submitter", shows="read")
def get_checkpoint(site: Site, version: str, component: str, step: str, query: MemberChoice) -> CheckpointModel:
    """Show a local member's share of the model at a checkpoint."""
    wanted = check(Step, {"step": step}, "name").step
    found, model = checkpoints.read(site, query.find(site, version, component), wanted)
    return CheckpointModel(step=found.step, created_at=presenting.moment(found.created), model=model)
