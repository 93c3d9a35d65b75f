"""FATE's parameters for what happens around a fit: cross-validation, validation, early stopping and kept models."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from fedflow.components.evaluation.names import ALL_SCORES, CHARTS, spell
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, NullMeansDefault

_CALLBACKS = {name.lower(): name for name in ("EarlyStopping", "ModelCheckpoint", "PerformanceEvaluate")}


class CrossValidationParam(NullMeansDefault):
    need_cv: bool = Field(False, description="Whether to cross-validate. The component then gives no model.")
    n_splits: int = Field(5, ge=1, le=1000, description="The number of folds, at least 2.")
    mode: Annotated[Literal["hetero", "homo"], LOWER_CASE] = Field(
        "hetero", description="As in FATE, the module decides this."
    )
    role: Annotated[Literal["guest", "host", "arbiter"], LOWER_CASE] = Field(
        "guest", description="As in FATE, each member's own role decides this."
    )
    shuffle: bool = Field(True, description="Whether to shuffle the rows, which are otherwise cut in order of id.")
    random_seed: int = Field(1, ge=0, lt=2**32, description="Seeds the shuffle.")
    output_fold_history: bool = Field(True, description="Whether to output every fold's rows, or else the input.")
    history_value_type: Annotated[Literal["score", "instance"], LOWER_CASE] = Field(
        "score", description="Whether the fold history holds predictions, or the input's columns."
    )


class ValidationParam(NullMeansDefault):
    """FATE takes these both inside `callback_param` and beside it."""

    validation_freqs: PositiveInt | tuple[NonNegativeInt, ...] | None = Field(
        None, description="Validate after every so many epochs, or after the listed ones, counted from 0."
    )
    early_stopping_rounds: PositiveInt | None = Field(
        None, description="Stop once a metric has not improved in this many validations, and keep its best model."
    )
    metrics: tuple[str, ...] = Field((), description="What validation and cross-validation measure.")
    use_first_metric_only: bool = Field(False, description="Whether only the first metric can stop the training.")

    @field_validator("metrics")
    @classmethod
    def _spell_metrics(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        for name in given:
            if spell(name) not in (*ALL_SCORES, *CHARTS["binary"]):
                raise ValueError(f"the metric {name} is not supported; choose from {', '.join(ALL_SCORES)}")
        return tuple(dict.fromkeys(map(spell, given)))

    def validates(self, epoch: int) -> bool:
        every = self.validation_freqs or ()
        return (epoch + 1) % every == 0 if isinstance(every, int) else epoch in every

    def chart_notes(self, prefix: str) -> Iterator[Remark]:
        if charts := [name for name in self.metrics if name not in ALL_SCORES]:
            yield Remark(f"{prefix}metrics", f"training reports single numbers; Evaluation gives {', '.join(charts)}")


class CallbackParam(ValidationParam):
    callbacks: tuple[str, ...] = Field(
        (), description="ModelCheckpoint keeps models along the way. PerformanceEvaluate or EarlyStopping validates."
    )
    save_freq: int = Field(1, ge=1, description="With ModelCheckpoint, the epochs between kept models.")

    @field_validator("save_freq", mode="before")
    @classmethod
    def _spell_every_epoch(cls, frequency: Any) -> Any:
        return 1 if frequency == "epoch" else frequency

    @field_validator("callbacks")
    @classmethod
    def _spell_callbacks(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        for name in given:
            if name.lower() not in _CALLBACKS:
                raise ValueError(f"the callback {name} is not supported; choose from {', '.join(_CALLBACKS.values())}")
        return tuple(sorted({_CALLBACKS[name.lower()] for name in given}))

    @property
    def asks_to_validate(self) -> bool:
        return "EarlyStopping" in self.callbacks or "PerformanceEvaluate" in self.callbacks

    @property
    def asks_to_keep(self) -> bool:
        return "ModelCheckpoint" in self.callbacks

    def keeps(self, count: int) -> bool:
        """Whether a model is kept at this count of epochs."""
        return self.asks_to_keep and count % self.save_freq == 0
