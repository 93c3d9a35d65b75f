"""What a model archive says of the job that trained its model: enough to stand for that job, and no row or path."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fedflow.spec import limits
from fedflow.spec.attempt import Score
from fedflow.spec.ids import table_name_problem
from fedflow.spec.job import Documents
from fedflow.spec.members import Member
from fedflow.spec.plan import JobId, Json, Name, Record
from fedflow.spec.states import State

Moment = Annotated[float, Field(ge=0, le=2**33)]
Number = Annotated[int, Field(ge=0, lt=2**30)]
Done = Literal["success", "skipped"]


def _is_table_name(text: str) -> str:
    if problem := table_name_problem(text):
        raise ValueError(problem)
    return text


class SharedStep(Record):
    attempt: Number
    state: Done
    bypassed: bool


class SharedTask(Record):
    """Its last attempt."""

    component: Name
    member: Member
    attempt: Number
    state: State
    tables: dict[Name, int | None]  # how many rows each output had
    model: Name | None
    scores: tuple[Score, ...]
    suffix: Literal[".json", ".npz"] = ".json"  # of its model's file

    @property
    def file(self) -> str:
        """Where the archive holds its model."""
        return f"models/{self.member.role}-{self.member.party}/{self.component}{self.suffix}"


class Training(Record):
    job_id: JobId
    party: int | None  # whose share it is; None for a standalone site, which holds every party's
    run: Number
    created: Moment
    started: Moment | None
    ended: Moment
    documents: Documents
    steps: dict[Name, SharedStep]
    tasks: tuple[SharedTask, ...]


class DrawnOn(Record):
    namespace: Annotated[str, AfterValidator(_is_table_name)]
    name: Annotated[str, AfterValidator(_is_table_name)]
    columns: tuple[str, ...]


class SharedDeployment(Record):
    version: JobId
    dsl: Json
    created: Moment
    implied: tuple[Name, ...]


class Share(Record):
    training: Training
    lineage: tuple[DrawnOn, ...]
    deployments: tuple[SharedDeployment, ...]

    def faults(self) -> Iterator[str]:
        """Where it contradicts itself."""
        training, documents = self.training, self.training.documents
        plan, party = documents.plan, training.party
        coordinating = party in (None, plan.initiator.party)
        if plan.job_type != "train" or party not in (None, *plan.parties):
            yield "its job is no training job of its party"
        if excess := limits.document_excess(documents.conf, documents.dsl, documents.pipeline_dsl):
            yield excess
        parts = [(c.name, p) for c in plan.components for p in c.parts if coordinating or p.member.party == party]
        if training.steps.keys() != {component.name for component in plan.components}:
            yield "its steps are not those of its plan"
        if [(task.component, task.member) for task in training.tasks] != [(name, p.member) for name, p in parts]:
            yield "its tasks are not those of its plan"
        if any(part.run and part.parameters is None for _, part in parts):
            yield "it lacks parameters that its party must have"
        if not coordinating and (self.deployments or plan != plan.for_party(party or 0)):
            yield "it holds what only the job's initiator may"
        versions = [training.job_id, *(deployment.version for deployment in self.deployments)]
        if len(set(versions)) < len(versions):
            yield "it repeats a version"
        for task in training.tasks:
            component = plan.component(task.component)
            if task.state is State.RUNNING:
                yield f"{task.component} on {task.member} has not ended"
            if task.model and (party not in (None, task.member.party) or not component or not component.model_output):
                yield f"{task.component} on {task.member} cannot have a model in this share"
