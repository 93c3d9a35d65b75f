"""A job as the scheduler sees it: the DSL and the conf, checked and free of FATE's spellings."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import to_json

from fedflow.spec import limits
from fedflow.spec.ids import JOB_ID, NAME
from fedflow.spec.members import MAX_PARTY_ID, Member, by_role

Json = dict[str, Any]
Name = Annotated[str, StringConstraints(pattern=NAME)]
JobId = Annotated[str, StringConstraints(pattern=JOB_ID)]
SealKey = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
DEFAULT_TIMEOUT = 259_200.0
MAX_PRIORITY = 100
MAX_RETRIES = 100
MODEL_LOADER = "ModelLoader"  # the module that hands on another job's model, of whatever module


class Record(BaseModel):
    """A value that is stored or crosses a link. Unknown fields are ignored, so a newer release may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class Source(Record):
    component: Name
    output: Name
    trained: bool = False  # an output of the job that trained the model, not of this job
    checkpoint: int | None = Field(None, ge=0, lt=2**31)  # the model as it was kept at this step


class Metric(Record):
    """One number among a component's results, written as `evaluation.validate.auc`."""

    component: Name
    qualifiers: tuple[Name, ...] = ()  # the split or the scored component, where the name alone fits several
    name: Name

    def __str__(self) -> str:
        return ".".join([self.component, *self.qualifiers, self.name])


class Condition(Record):
    metric: Metric
    operator: Literal["<", "<=", "==", "!=", ">=", ">"]
    value: float

    def __str__(self) -> str:
        return f"{self.metric} {self.operator} {self.value:.15g}"


class Policy(Record):
    """What a component's attempt needs, when it is given up, and how often another follows."""

    retries: int = Field(0, strict=True, ge=0, le=MAX_RETRIES, description="How many more attempts follow failed ones.")
    retry_delay: float = Field(
        1, strict=True, ge=0, le=86_400, description="Seconds before the first retry. It then doubles."
    )
    timeout: float | None = Field(None, strict=True, gt=0, description="Seconds that one attempt may run.")
    stall_seconds: float | None = Field(
        None, strict=True, ge=2, description="How long an attempt may do nothing at all."
    )
    retry_on_log: str | None = Field(
        None, min_length=1, max_length=500, description="A line of the log that matches this ends the attempt."
    )
    gpus: int = Field(0, strict=True, ge=0, le=64, description="The GPUs that each attempt reserves on a cluster.")


class Quorum(Record):
    """How far a component goes on without hosts that fail or are away."""

    parties: int = Field(ge=2)  # the fewest that it runs with
    patience: float = Field(ge=0)  # seconds for which a site may be unreachable


class SavedTable(Record):
    source: Source
    namespace: str
    name: str


class OnSuccess(Record):
    """What the coordinator does, at its own site, as the job succeeds."""

    tables: tuple[SavedTable, ...] = ()
    model_tag: str | None = None
    tag_when: Condition | None = None


class Part(Record):
    """One member's part in a component."""

    member: Member
    run: bool = True  # false: the task is skipped, and its readers get its own input instead
    parameters: Json | None = None  # as the conf gives them; None for another party's, away from the coordinator


class Component(Record):
    name: Name
    module: Name
    module_version: int
    inputs: dict[Name, tuple[Source, ...]] = Field(default_factory=dict)
    model: Source | None = None
    consults: tuple[Source, ...] = ()  # models of other modules: the DSL's isometric_model
    data_outputs: tuple[Name, ...] = ()
    model_output: Name | None = None
    parts: tuple[Part, ...]
    when: Condition | None = None
    policy: Policy = Field(default_factory=Policy)
    quorum: Quorum | None = None
    independent: bool = False  # its members send each other nothing

    @property
    def sources(self) -> frozenset[str]:
        """The components whose outputs it reads."""
        sources = [*(source for group in self.inputs.values() for source in group), self.model, *self.consults]
        return frozenset(source.component for source in sources if source is not None and not source.trained)

    @property
    def upstream(self) -> frozenset[str]:
        """The components that it waits for."""
        return self.sources | {self.when.metric.component} if self.when else self.sources

    @property
    def runners(self) -> tuple[Member, ...]:
        return tuple(part.member for part in self.parts if part.run)

    def part(self, member: Member) -> Part | None:
        return next((part for part in self.parts if part.member == member), None)


class Plan(Record):
    initiator: Member
    members: tuple[Member, ...]  # in the conf's order
    components: tuple[Component, ...]  # each after those that it reads from
    job_type: Literal["train", "predict"] = "train"
    trained_by: JobId | None = None  # the job whose models `trained` sources refer to
    trained_run: int | None = Field(None, ge=0)  # which run of that job; every site's share must be of it
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0)
    cores: int = Field(1, ge=1)  # slots to reserve at each site, capped there by what it has
    parallelism: int | None = Field(None, ge=1)  # components at once; None is no limit
    seed: int = Field(0, ge=0)
    seal_keys: dict[int, SealKey] = Field(default_factory=dict)  # of the other sites, as the coordinator pinned them
    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY)
    waits_for_tables: bool = False
    reuse: bool = False
    after: JobId | None = None
    on_success: OnSuccess | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """A plan can come from a peer, so what the scheduler relies on is checked here."""
        if self.initiator not in self.members or not all(0 <= m.party <= MAX_PARTY_ID for m in self.members):
            raise ValueError("the initiator must be a member, and party ids must be in range")
        if len(set(self.members)) < len(self.members):
            raise ValueError("a member is repeated")
        if excess := self._excess():
            raise ValueError(excess)
        seen: set[str] = set()
        for component in self.components:
            members = [part.member for part in component.parts]
            if component.name in seen or not component.upstream <= seen:
                raise ValueError(f"{component.name} is repeated, or comes before one of its inputs")
            if len(set(members)) < len(members) or not set(members) <= set(self.members):
                raise ValueError(f"{component.name} repeats a member, or has one that the job lacks")
            seen.add(component.name)
        return self

    def _excess(self) -> str | None:
        if excess := limits.shape_excess(len(self.components), len(self.parties), len(self.members)):
            return excess
        parameters = [part.parameters for component in self.components for part in component.parts]
        if limits.is_deeper(parameters, limits.MAX_DOCUMENT_DEPTH):
            return f"parameters may be nested at most {limits.MAX_DOCUMENT_DEPTH} levels deep"
        text = to_json(parameters)
        return limits.parameter_excess(len(text), limits.count_values(text))

    @property
    def parties(self) -> tuple[int, ...]:
        return tuple(sorted({member.party for member in self.members}))

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(component.module for component in self.components))

    @property
    def model_id(self) -> str:
        """The members as one string, such as `guest-9999#host-10000#model`."""
        groups = (f"{role}-{'_'.join(map(str, parties))}" for role, parties in sorted(by_role(self.members).items()))
        return "#".join([*groups, "model"])

    @property
    def predicts_with(self) -> str | None:
        """`trained_by`, unless this job only starts from that model and makes its own."""
        return self.trained_by if self.job_type == "predict" else None

    def component(self, name: str) -> Component | None:
        return next((component for component in self.components if component.name == name), None)

    def downstream(self, names: Collection[str]) -> frozenset[str]:
        """These components, and all that depend on them."""
        found = set(names)
        for component in self.components:
            if component.upstream & found:
                found.add(component.name)
        return frozenset(found)

    def for_party(self, party: int) -> "Plan":
        """What that party's site may know: the graph, and no parameters but its own."""

        def visible(part: Part) -> Part:
            return part if part.member.party == party else part.model_copy(update={"parameters": None})

        components = tuple(c.model_copy(update={"parts": tuple(map(visible, c.parts))}) for c in self.components)
        return self.model_copy(update={"components": components, "after": None, "on_success": None})
