"""FATE's parameters for every learner, and those that the linear models add."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from fedflow.components.training.supervision import CallbackParam, CrossValidationParam, ValidationParam
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, NullMeansDefault, Parameters, unsupported


class InitParam(NullMeansDefault):
    init_method: Annotated[Literal["random_uniform", "random_normal", "ones", "zeros", "const"], LOWER_CASE] = Field(
        "random_uniform", description="How the first weights are chosen."
    )
    init_const: float = Field(1, description="The first value of every weight, when init_method is const.")
    fit_intercept: bool = Field(True, description="Whether the model has an intercept.")
    random_seed: int | None = Field(None, ge=0, description="Seeds random first weights, in place of the job's seed.")


class EncryptParam(NullMeansDefault):
    method: str | None = Field(None, description="FATE's choice of cipher. The module uses its own, with a note.")
    key_length: int = Field(1024, gt=0, description="FATE's key size. The module uses its own, with a note.")


class PredictParam(NullMeansDefault):
    threshold: float = Field(0.5, ge=0, le=1, description="A row that scores above this gets the second class.")

    def threshold_for(self, model: Mapping[str, Any]) -> float:
        """The one that the conf sets, or else the one that the model was trained with."""
        return self.threshold if "threshold" in self.model_fields_set else float(model.get("threshold", self.threshold))


class StepwiseParam(NullMeansDefault):
    need_stepwise: Annotated[bool, unsupported("stepwise selection", "set need_stepwise to false")] = Field(
        False, description="Must be false: stepwise selection is not supported."
    )
    score_name: str = Field("AIC", description="Used only with need_stepwise.")
    mode: str = Field("hetero", description="Used only with need_stepwise.")
    role: str = Field("guest", description="Used only with need_stepwise.")
    direction: str = Field("both", description="Used only with need_stepwise.")
    max_step: int = Field(10, description="Used only with need_stepwise.")
    nvmin: int = Field(2, description="Used only with need_stepwise.")
    nvmax: int | None = Field(None, description="Used only with need_stepwise.")


class SqnParam(NullMeansDefault):
    update_interval_L: int = Field(3, description="Used only with the sqn optimizer.")
    memory_M: int = Field(5, description="Used only with the sqn optimizer.")
    sample_size: int = Field(5000, description="Used only with the sqn optimizer.")
    random_seed: int | None = Field(None, description="Used only with the sqn optimizer.")


class TrainingParameters(ValidationParam, Parameters):
    """What every learner takes."""

    cv_param: CrossValidationParam = Field(default_factory=CrossValidationParam, description="Cross-validation.")
    callback_param: CallbackParam = Field(default_factory=CallbackParam, description="What runs between epochs.")

    @property
    def validation(self) -> ValidationParam:
        """The settings in force. As in FATE, those in `callback_param` validate only if a callback asks for it."""
        inner = self.callback_param
        names = ValidationParam.model_fields if inner.asks_to_validate else ("metrics", "use_first_metric_only")
        return ValidationParam.model_construct(
            **{name: getattr(self, name) for name in ValidationParam.model_fields}
            | {name: value for name in names if (value := getattr(inner, name))}
        )

    def notes(self) -> Iterator[Remark]:
        inner = self.callback_param
        yield from self.chart_notes("")
        yield from inner.chart_notes("callback_param.")
        for name in ValidationParam.model_fields:
            outside, inside, used = (getattr(group, name) for group in (self, inner, self.validation))
            if outside and outside != used:
                yield Remark(name, f"callback_param.{name} is used instead")
            if inside and inside != used:
                yield Remark(f"callback_param.{name}", "has no effect without EarlyStopping or PerformanceEvaluate")
        if inner.asks_to_keep and self.cv_param.need_cv:
            yield Remark("callback_param.callbacks", "cross-validation keeps no models")


class ClassifierParameters(TrainingParameters):
    predict_param: PredictParam = Field(default_factory=PredictParam, description="How a score becomes a class.")


class LinearParameters(TrainingParameters):
    """A subclass says in its own notes what serves `encrypt_param` and `floating_point_precision`."""

    penalty: Literal["L1", "L2", "NONE"] = Field("L2", description="The penalty on weights other than the intercept.")
    alpha: float = Field(1.0, ge=0, description="The strength of the penalty.")
    optimizer: Literal["sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd"] = Field(
        "sgd", description="How a gradient becomes a step."
    )
    learning_rate: float = Field(0.01, gt=0, description="The size of the first step.")
    decay: float = Field(1, ge=0, description="At time t, the learning rate is divided by 1 + decay * t.")
    decay_sqrt: bool = Field(True, description="Whether to divide by the square root of that instead.")
    batch_size: int = Field(-1, description="Rows in a batch, or -1 for all of them.")
    max_iter: int = Field(100, ge=1, description="The largest number of epochs.")
    early_stop: Annotated[Literal["diff", "abs", "weight_diff"], LOWER_CASE] = Field(
        "diff", description="Stop once this is under tol: the change in loss, the loss, or the change in weights."
    )
    tol: float = Field(1e-4, ge=0, description="The tolerance of early_stop.")
    init_param: InitParam = Field(default_factory=InitParam, description="The first weights.")
    encrypt_param: EncryptParam = Field(default_factory=EncryptParam, description="FATE's choice of cryptography.")
    floating_point_precision: int = Field(
        23, ge=0, le=64, description="FATE's bits after the binary point. The module uses its own, with a note."
    )
    stepwise_param: StepwiseParam = Field(default_factory=StepwiseParam, description="Stepwise selection.")

    @field_validator("penalty", mode="before")
    @classmethod
    def _spell_penalty(cls, penalty: Any) -> Any:
        return str(penalty).upper()

    @field_validator("optimizer", mode="before")
    @classmethod
    def _refuse_sqn(cls, optimizer: Any) -> Any:
        name = str(optimizer).lower()
        if name == "sqn":
            raise ValueError("the sqn optimizer is not supported; use rmsprop, adam or nesterov_momentum_sgd")
        return name

    @field_validator("batch_size")
    @classmethod
    def _check_batch_size(cls, size: int) -> int:
        if size < 1 and size != -1:
            raise ValueError("batch_size must be a positive number of rows, or -1 for all of them")
        return size


class LogisticParameters(LinearParameters, ClassifierParameters):
    optimizer: Literal["sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd"] = Field(
        "rmsprop", description="How a gradient becomes a step."
    )
    multi_class: Annotated[Literal["ovr"], LOWER_CASE] = Field(
        "ovr", description="With more than two classes, one model is trained for each against the rest."
    )


# What steers the training loop, and so must be equal on all members.
TRAINING_AGREED = (
    *(f"cv_param.{name}" for name in ("need_cv", "n_splits", "shuffle", "random_seed")),
    *ValidationParam.model_fields,
    *(f"callback_param.{name}" for name in CallbackParam.model_fields),
)
AGREED = (
    *TRAINING_AGREED,
    "penalty",
    "alpha",
    "optimizer",
    "learning_rate",
    "decay",
    "decay_sqrt",
    "batch_size",
    "max_iter",
    "early_stop",
    "tol",
    "init_param.fit_intercept",
)
