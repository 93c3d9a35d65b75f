"""FATE's parameters for linear models, and the groups that other models share with them."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from fedflow.spec.module import LOWER_CASE, NullMeansDefault, Parameters, unsupported

_NO_VALIDATION = unsupported(
    "validation during training", "remove this parameter: validate_data is scored once, after the last epoch"
)
_NO_EARLY_STOPPING = unsupported("early stopping on validation scores", "use early_stop and tol")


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
    threshold: float = Field(0.5, ge=0, le=1, description="A row that scores above this is predicted as class 1.")


class CrossValidationParam(NullMeansDefault):
    need_cv: Annotated[bool, unsupported("cross-validation", "set need_cv to false and connect validate_data")] = Field(
        False, description="Must be false: cross-validation is not supported."
    )
    n_splits: int = Field(5, description="Used only with need_cv.")
    mode: str = Field("hetero", description="Used only with need_cv.")
    role: str = Field("guest", description="Used only with need_cv.")
    shuffle: bool = Field(True, description="Used only with need_cv.")
    random_seed: int = Field(1, description="Used only with need_cv.")
    output_fold_history: bool = Field(True, description="Used only with need_cv.")
    history_value_type: str = Field("score", description="Used only with need_cv.")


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


class _ValidationParam(NullMeansDefault):
    """FATE takes these both inside `callback_param` and beside it."""

    validation_freqs: Annotated[int | list[int] | None, _NO_VALIDATION] = Field(
        None, description="Must be null: validation during training is not supported."
    )
    early_stopping_rounds: Annotated[int | None, _NO_EARLY_STOPPING] = Field(
        None, description="Must be null: early stopping on validation scores is not supported."
    )
    metrics: tuple[str, ...] = Field((), description="Used only with validation_freqs.")
    use_first_metric_only: bool = Field(False, description="Used only with early_stopping_rounds.")


class CallbackParam(_ValidationParam):
    callbacks: tuple[str, ...] = Field(
        (), description="Only ModelCheckpoint is accepted: it keeps models along the way."
    )
    save_freq: int = Field(1, ge=1, description="With ModelCheckpoint, the epochs between kept models.")

    @field_validator("save_freq", mode="before")
    @classmethod
    def _spell_every_epoch(cls, frequency: Any) -> Any:
        return 1 if frequency == "epoch" else frequency

    def keeps(self, count: int) -> bool:
        """Whether a model is kept at this count of epochs."""
        return bool(self.callbacks) and count % self.save_freq == 0

    @field_validator("callbacks")
    @classmethod
    def _only_checkpoints(cls, callbacks: tuple[str, ...]) -> tuple[str, ...]:
        for name in callbacks:
            if name.lower() != "modelcheckpoint":
                raise ValueError(f"the callback {name} is not supported; remove it, and stop with early_stop and tol")
        return callbacks


class LinearParameters(_ValidationParam, Parameters):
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
    cv_param: CrossValidationParam = Field(default_factory=CrossValidationParam, description="Cross-validation.")
    stepwise_param: StepwiseParam = Field(default_factory=StepwiseParam, description="Stepwise selection.")
    callback_param: CallbackParam = Field(default_factory=CallbackParam, description="What runs between epochs.")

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


class LogisticParameters(LinearParameters):
    optimizer: Literal["sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd"] = Field(
        "rmsprop", description="How a gradient becomes a step."
    )
    predict_param: PredictParam = Field(default_factory=PredictParam, description="How a score becomes a class.")
    multi_class: Annotated[Literal["ovr"], LOWER_CASE] = Field(
        "ovr", description="Has no effect on two classes. A label with more is refused."
    )


# What steers the training loop, and so must be equal on all members.
AGREED = (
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
    "callback_param.callbacks",
    "callback_param.save_freq",
)
