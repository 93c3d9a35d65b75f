"""What a learner supplies to `frame.run_learner`, and what it is given for each fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from fedflow.components.training.matrix import Floats
from fedflow.components.training.parameters import TrainingParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json
from fedflow.spec.results import Result

Settings = TypeVar("Settings", bound=TrainingParameters)


class EndEpoch(Protocol):
    def __call__(self, epoch: int, model: Callable[[], Json], *, span: int = 1) -> bool:
        """Keep and validate the model if that is due, and say whether to stop. Every member calls it.

        Epochs count from 0. A learner that has a model only every few epochs gives their number as `span`.
        """


@dataclass(frozen=True)
class Training:
    """One fit: on all rows or on a fold's, for all classes or for one against the rest."""

    table: Table
    target: Floats | None  # each row's class as a position, or its value; None on a vertical host
    weights: Floats | None
    classes: int  # 0 for regression
    start: Json | None  # the model of a warm start
    resumed: Any | None  # what an earlier attempt gave `save_checkpoint`
    end_epoch: EndEpoch
    log_loss: Callable[[int, float], None]
    save_checkpoint: Callable[[int, Any], None]  # takes the epochs done; call it after `end_epoch`

    @property
    def scaled_weights(self) -> Floats | None:
        """With a mean of 1, as FATE's vertical linear models take them."""
        return None if self.weights is None else self.weights / self.weights.mean()


@dataclass(frozen=True)
class Fitted:
    model: Json  # this member's share, without the keys classes, threshold and one_vs_rest
    summary: Json = field(default_factory=dict)  # how the training went


@dataclass(frozen=True)
class Description:
    summary: Json = field(default_factory=dict)
    results: Sequence[Result] = ()


class Learner(ABC, Generic[Settings]):
    """All members call the same methods in the same order, so any of them may exchange messages."""

    regression = False
    horizontal = False  # every member has labels, and the whole model
    one_vs_rest = False  # `fit` takes only two classes
    signed_weights = False  # sample weights may be negative
    first_kept = 0  # the number that `save_freq` gives the first epoch, on which FATE's learners differ

    def __init__(self, context: Context, parameters: Settings) -> None:
        self.context = context
        self.parameters = parameters

    @property
    def holds_labels(self) -> bool:
        return self.horizontal or self.context.member == self.context.guest

    @abstractmethod
    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        """Check the inputs, by split, and the input model. Called once, before anything else."""

    @abstractmethod
    def fit(self, training: Training) -> Fitted: ...

    def finish(self, training: Training, model: Json) -> Json:
        """Complete the model that a fit ends with, which may be that of an earlier epoch."""
        return model

    @abstractmethod
    def score(self, model: Json, tables: Mapping[str, Table]) -> Mapping[str, Floats] | None:
        """Each row's value, its probability of the second class, or a column for each of more classes.

        A member that holds no labels takes part, and returns None.
        """

    @abstractmethod
    def describe(self, model: Json) -> Description:
        """What to show of a trained model."""
