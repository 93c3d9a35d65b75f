"""HomoLR: logistic regression for parties that hold the same columns about different rows."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from fedflow.components.training.messages import RESUME_MESSAGES, secure_sum_messages, trains
from fedflow.components.training.parameters import AGREED, LogisticParameters
from fedflow.spec.errors import Remark
from fedflow.spec.module import Message, Module, Review, Usage, unsupported
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid


class HomoLRParameters(LogisticParameters):
    aggregate_iters: int = Field(1, ge=1, description="Epochs between averages. The last epoch always ends with one.")
    shuffle: bool = Field(True, description="Whether each epoch draws new batches.")
    re_encrypt_batches: int = Field(2, ge=0, description="Tunes FATE's Paillier mode. Masks serve it, with a note.")
    use_proximal: Annotated[bool, unsupported("the proximal term", "set use_proximal to false")] = Field(
        False, description="Must be false: the proximal term is not supported."
    )
    mu: float = Field(0.1, description="Used only with use_proximal.")

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        for name in ("encrypt_param", "re_encrypt_batches"):
            if name in self.model_fields_set:
                yield Remark(name, "updates are always hidden by secure aggregation, and every member gets the model")
        if self.callback_param.callbacks and self.callback_param.save_freq % self.aggregate_iters:
            yield Remark("callback_param.save_freq", "a model that is due between two averages is kept at the second")
        if "floating_point_precision" in self.model_fields_set:
            yield Remark("floating_point_precision", "sums always keep 32 bits after the binary point")


def _review(usage: Usage) -> Review:
    if "train_data" not in usage.inputs:
        return Review() if usage.has_model else _fault("connect train_data to train, or a model to predict")
    roles = [member.role for member in usage.parameters]
    if roles.count("guest") != 1 or "host" not in roles:
        return _fault("training needs one guest and at least one host")
    if len({member.party for member in usage.parameters}) == 2:
        note = "with only two parties, each can work out the other's update and row count from the sums"
        return Review(notes=(Remark("", note),))
    return Review()


def _fault(message: str) -> Review:
    return Review(faults=(Remark("", message),))


def _weights(model: Json) -> Grid:
    terms = [*zip(model["columns"], model["weights"], strict=True), ("(intercept)", model["intercept"])]
    return Grid(name="weights", columns=["feature", "weight"], rows=[list(term) for term in terms])


MODULE = Module(
    name="HomoLR",
    summary="Trains one logistic regression on rows that several parties hold, by securely averaging their weights.",
    parameters=HomoLRParameters,
    roles={"guest": "fedflow.components.homo_lr.task:run", "host": "fedflow.components.homo_lr.task:run"},
    version=2,
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=("loss",),
    messages=(
        Message("columns", "guest", "host", "the names of the guest's feature columns", trains),
        *secure_sum_messages("row counts, weights and losses"),
        *RESUME_MESSAGES,
    ),
    agreed=(*AGREED, "aggregate_iters", "init_param.init_method", "init_param.init_const", "init_param.random_seed"),
    review=_review,
    weights=_weights,
)
