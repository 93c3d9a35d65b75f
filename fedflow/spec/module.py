"""A module's declaration: all that a site needs to know about it without importing its numerical code."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from fedflow.spec.errors import Remark
from fedflow.spec.members import Member, Role
from fedflow.spec.plan import Quorum
from fedflow.spec.results import Grid


class TableName(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}.{self.name}"


class JobOutput(NamedTuple):
    """A table that an earlier job wrote. Each member reads its own."""

    job_id: str
    component: str
    output: str | None  # None: the component's first

    @property
    def namespace(self) -> str:
        return f"job {self.job_id}"

    @property
    def name(self) -> str:
        return f"{self.component}.{self.output}" if self.output else self.component

    def __str__(self) -> str:
        return f"{self.name} of {self.namespace}"


class NamedColumn(NamedTuple):
    """A column of the input that a parameter names."""

    parameter: str
    name: str
    needed: Literal["here", "at some party", "nowhere"] = "here"  # or the task fails
    any_case: bool = False


class ParameterGroup(BaseModel):
    """A block of parameters, such as `init_param`. Unknown names are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class NullMeansDefault(ParameterGroup):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # A null penalty is FATE's way to ask for none, and an unknown name must still be refused.
        keep = {"penalty", *(name for name in given if name not in cls.model_fields)}
        return {name: value for name, value in given.items() if value is not None or name in keep}


def unsupported(feature: str, instead: str) -> AfterValidator:
    """Refuses any value that switches the feature on."""

    def refuse(value: Any) -> Any:
        if value:
            raise ValueError(f"{feature} is not supported; {instead}")
        return value

    return AfterValidator(refuse)


LOWER_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Parameters(ParameterGroup):
    """All of one member's parameters for one component."""

    need_run: bool = True

    def notes(self) -> Iterable[Remark]:
        """What the submitter should know, such as a method served by a stronger one. Paths start at this model."""
        return ()

    def excess(self) -> str | None:
        """Why another party's job should not get this without the owner's consent, even with no table in it."""
        return None

    def quorum(self) -> Quorum | None:
        """Lets the job drop a host that is lost. The next attempt lacks it in `Context.members`. Must be `agreed`."""
        return None

    def weighs(self) -> bool | None:
        """Whether the output has sample weights. None: as the input has."""
        return None

    def source_table(self) -> TableName | JobOutput | None:
        """The stored table that the task reads, as its input `table`. The site pins its version."""
        return None

    def named_columns(self, *, alone: bool) -> Iterable[NamedColumn]:
        """For a dry run to look for, unless a model is connected. `alone`: no other member runs the component."""
        return ()


@dataclass(frozen=True)
class Usage:
    """How a job uses a module: what a check across members or inputs can look at."""

    parameters: Mapping[Member, Any]  # of each member that runs it, in the conf's order
    inputs: frozenset[str]  # the data inputs that the DSL connects
    has_model: bool
    # The modules behind its isometric_model, each with its running members' parameters; known to `review` only.
    consulted: Mapping[str, Mapping[Member, Any]] = field(default_factory=dict)
    unconsulted: frozenset[str] = frozenset()  # likewise, the other modules that its rows pass through after those
    weighted: bool = False  # likewise, whether the plan shows that its train_data has sample weights

    @property
    def agreed(self) -> Any:
        """Some member's parameters, to read those that the module lists as `agreed`."""
        return next(iter(self.parameters.values()))


@dataclass(frozen=True)
class Message:
    """A kind of message that a module may send.

    A site lacks other parties' parameters, so `when` and `times` may read only those that are agreed.
    """

    kind: str
    sender: Role
    receiver: Role
    reveals: str  # what the receiver can learn, in plain words
    when: Callable[[Usage], bool] | None = None  # None: in every job
    times: Callable[[Usage], int] | None = None  # how many one attempt sends to each receiver, if that is known
    summed: bool = False  # the sender's values are hidden only by being added to those of the other parties
    unmasked: bool = False  # what would be `summed` goes by itself, which a site's policy takes for a sum of two

    def is_among(self, names: Collection[str], module: str) -> bool:
        """Each name is KIND or MODULE.KIND."""
        return self.kind in names or f"{module}.{self.kind}" in names


@dataclass(frozen=True)
class Review:
    """Paths start at the component's parameters; an empty path means the component itself."""

    faults: tuple[Remark, ...] = ()
    notes: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class Module:
    name: str
    summary: str
    parameters: type[Parameters]
    # Role -> a function of (Context, parameters), or "package.module:function", which only tasks import.
    # Other roles get no task.
    roles: Mapping[Role, str | Callable[[Any, Any], None]]
    # Raised whenever messages change meaning. All parties of a job must have the same one.
    version: int = 1
    required_roles: tuple[Role, ...] = ()
    inputs: tuple[str, ...] = ()  # names of data inputs, such as "data" or "train_data"
    needs_input: bool = True
    many_sources: bool = False  # whether one input may list several sources
    takes_model: bool = False
    consults: tuple[str, ...] = ()  # the other modules whose models it can read, at the DSL's isometric_model
    data_outputs: int = 1
    gives_model: bool = False
    # What a deployment does with a component of this module. "run": it is replayed on the new rows. "if_listed": it
    # only reports, so it is left out unless the user lists it. "bypass": it is for training alone, as a split or a
    # sample is, so it is left out even if listed, and the readers of any of its outputs get its first input instead.
    when_predicting: Literal["run", "if_listed", "bypass"] = "run"
    metrics: tuple[str, ...] = ()  # the scores and growing curves that conditions and sweeps may name
    messages: tuple[Message, ...] = ()
    members_may_skip: bool = False  # whether its messages still work when only some members set need_run to false
    agreed: tuple[str, ...] = ()  # parameters that must be equal on all members; dots reach into groups
    review: Callable[[Usage], Review] | None = None
    summary_has_cells: bool = False  # whether a task's summary can hold a row's value, and so is kept from viewers
    keeps_columns: bool = False  # whether its output has only columns of its input, under the same names
    # Set by a module that matches ids, and so must honour `Context.min_intersection`. Given a member's parameters and
    # role, it says what to change if that member would never learn how many ids are shared.
    hides_shared_count: Callable[[Any, Role], str | None] | None = None
    # Set by a module whose every member holds the whole model. It lays that model out as one table, to download.
    weights: Callable[[dict[str, Any]], Grid] | None = None
    has_variants: bool = False  # it only stands for the plug-in that its parameter `model` names
    variant_of: str | None = None  # set by such a plug-in
    built_in: bool = False  # set by the site, whatever a plug-in says

    @property
    def reads_table(self) -> bool:
        """Whether it brings in a stored table, which its parameter `table` names."""
        return self.parameters.source_table is not Parameters.source_table

    @property
    def scores(self) -> bool:
        """Whether it is a model that can score rows which it was not trained on."""
        return "test_data" in self.inputs

    @property
    def matches_ids(self) -> bool:
        return self.hides_shared_count is not None

    def allows(self, kind: str, sender: Role, receiver: Role) -> bool:
        return any((m.kind, m.sender, m.receiver) == (kind, sender, receiver) for m in self.messages)
