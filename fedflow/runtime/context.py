"""What a module can do. Each role's function is called as `function(context, parameters)`."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from fedflow.runtime import wire
from fedflow.runtime.table import Scan, Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Module, Parameters
from fedflow.spec.plan import Json
from fedflow.spec.results import Point, Result

Batch = TypeVar("Batch")
Value = TypeVar("Value")


class Consulted(NamedTuple):
    """This member's share of the model of another module's component."""

    component: str
    module: str
    model: Json


def load_function(reference: str | Callable[[Any, Any], None]) -> Callable[["Context", Parameters], None]:
    if not isinstance(reference, str):
        return reference
    path, _, name = reference.partition(":")
    function: Callable[[Context, Parameters], None] = getattr(import_module(path), name)
    return function


class Context(ABC):
    def __init__(
        self, module: Module, member: Member, members: tuple[Member, ...], *, attempt: int, seed: int, cores: int
    ) -> None:
        self.member = member
        self.members = members  # all that run this component, in the conf's order
        self.attempt = attempt  # counted from 0
        self.seed = seed  # the same on every member and attempt, so never a source of secrets
        self.cores = cores
        self.spread = cores  # the most batches that `map` runs at once: more than `cores`, where it can borrow
        self.min_intersection = 0  # this site's policy: a module that matches ids must not go on with fewer
        self.log = logging.getLogger(f"fedflow.task.{module.name}")
        self._module = module
        self._sent: Counter[tuple[Member, str]] = Counter()
        self._received: Counter[tuple[Member, str]] = Counter()

    @property
    def guest(self) -> Member:
        return next(member for member in self.members if member.role == "guest")

    @property
    def hosts(self) -> tuple[Member, ...]:
        return tuple(member for member in self.members if member.role == "host")

    def read(self, name: str = "data") -> Table:
        """The table at an input. Fails the task if this member has none there."""
        for table in self.read_all(name).values():
            return table
        raise self._no_table(name)

    @abstractmethod
    def scan(self, name: str = "data") -> Scan:
        """The table that `read` gives, but left on disk, to be read by batches of rows or by columns."""

    @abstractmethod
    def read_all(self, name: str) -> dict[str, Table]:
        """This member's tables at an input, by source (`component.output`). Empty if there are none."""

    @abstractmethod
    def read_model(self) -> Json | None:
        """This member's share of the input model, if the DSL connects one."""

    @abstractmethod
    def read_consulted(self) -> list[Consulted]:
        """The models at the DSL's isometric_model, of those components that ran on this member."""

    def write(self, table: Table, position: int = 0) -> None:
        """Write the data output that the DSL lists at this position."""
        self.write_batches([table], position)

    @abstractmethod
    def write_batches(self, batches: Iterable[Table], position: int = 0) -> None:
        """Like `write`, holding one batch at a time. There must be one at least, and all have the same columns.

        They are all asked for, even if the DSL lists no such output.
        """

    @abstractmethod
    def pass_on(self, name: str) -> None:
        """Make the table at an input the first data output, without copying it."""

    @abstractmethod
    def write_model(self, model: Json) -> None:
        """Write this member's share of the model: JSON, with finite numbers only.

        Its key `arrays` may hold NumPy arrays by name, which are stored as they are.
        """

    @abstractmethod
    def keep_model(self, step: int, model: Json) -> None:
        """Keep this member's share of the model as of a step, for people and later jobs. Steps must rise.

        It has the form that `write_model` takes. It stays even if the task fails; the newest 100 are kept.
        """

    @abstractmethod
    def summarize(self, summary: Json) -> None:
        """Set the task's summary, a small JSON object."""

    @abstractmethod
    def report(self, result: Result | Point) -> None:
        """Show a result at this site. It is visible at once, and sent to no peer."""

    def log_metric(self, name: str, step: int, value: float, *, split: str = "train", per: str = "epoch") -> None:
        self.report(Point(name=name, split=split, step_label=per, step=step, value=value))

    def send(self, receiver: Member, kind: str, value: Any) -> None:
        """Send JSON, bytes, numeric arrays or Arrow tables, nested at will. Does not wait for the receiver."""
        self._check(kind, self.member, receiver)
        self._post(receiver, kind, self._sent[receiver, kind], wire.encode(value))
        self._sent[receiver, kind] += 1

    def receive(self, sender: Member, kind: str) -> Any:
        """Wait for the sender's next message of this kind."""
        self._check(kind, sender, self.member)
        data = self._fetch(sender, kind, self._received[sender, kind])
        self._received[sender, kind] += 1
        return wire.decode(data)

    def map(self, function: Callable[[Batch], Value], batches: Iterable[Batch]) -> list[Value]:
        """Apply `function` to each batch, spread over the task's cores, and on Ray over the cluster's idle ones.

        It runs in other processes, and may run twice for a batch: it must not use the context, and what it changes is
        lost. Its results must be picklable. It reaches other machines only if it and the batches are too, so give a
        module's function or a `partial` of one, not a lambda. With one batch, or a `spread` of one, it runs here.
        """
        return [function(batch) for batch in batches]

    @abstractmethod
    def checkpoint_due(self) -> bool:
        """Whether the site's interval has passed since the last checkpoint. One member asks, and tells the rest."""

    @abstractmethod
    def save_checkpoint(self, step: int, state: Any) -> None:
        """Keep any value that `send` takes, for later attempts of this task. The last few are kept.

        If the job is being suspended, the task ends here.
        """

    @abstractmethod
    def checkpoints(self) -> list[int]:
        """The steps that this member can resume from, in order."""

    @abstractmethod
    def load_checkpoint(self, step: int) -> Any: ...

    @abstractmethod
    def _post(self, receiver: Member, kind: str, sequence: int, pieces: list[wire.Buffer]) -> None: ...

    @abstractmethod
    def _fetch(self, sender: Member, kind: str, sequence: int) -> wire.Buffer: ...

    def _no_table(self, name: str) -> TaskError:
        advice = "check that the DSL connects it, to a component that runs there (need_run) and writes a table"
        return TaskError("bad_input", f"{self.member} has no table at the input {name!r}; {advice}")

    def _check(self, kind: str, sender: Member, receiver: Member) -> None:
        if sender == receiver or sender not in self.members or receiver not in self.members:
            raise TaskError("module_error", f"{sender} and {receiver} are not two members of this component")
        if not self._module.allows(kind, sender.role, receiver.role):
            route = f"{kind!r} from {sender.role} to {receiver.role}"
            raise TaskError("module_error", f"{self._module.name} does not declare the message {route}")
