"""HomoLR: logistic regression for parties that hold the same columns about different rows."""

from collections.abc import Iterator

from pydantic import Field

from fedflow.components.training.messages import COLUMNS_MESSAGE, TRAINING_METRICS, horizontal_messages
from fedflow.components.training.parameters import AGREED, LogisticParameters
from fedflow.components.training.review import review_horizontal
from fedflow.spec.errors import Remark
from fedflow.spec.module import Module
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid


class HomoLRParameters(LogisticParameters):
    aggregate_iters: int = Field(1, ge=1, description="Epochs between averages. The last epoch always ends with one.")
    shuffle: bool = Field(True, description="Whether each epoch draws new batches.")
    re_encrypt_batches: int = Field(2, ge=0, description="Tunes FATE's Paillier mode. Masks serve it, with a note.")
    use_proximal: bool = Field(False, description="Whether to draw each member's weights towards the last average.")
    mu: float = Field(0.1, ge=0, description="With use_proximal, the strength of that pull.")

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        for name in ("encrypt_param", "re_encrypt_batches"):
            if name in self.model_fields_set:
                yield Remark(name, "updates are always hidden by secure aggregation, and every member gets the model")
        if self.callback_param.asks_to_keep and self.callback_param.save_freq % self.aggregate_iters:
            yield Remark("callback_param.save_freq", "a model that is due between two averages is kept at the second")
        if "floating_point_precision" in self.model_fields_set:
            yield Remark("floating_point_precision", "sums always keep 32 bits after the binary point")


def _weights(model: Json) -> Grid:
    parts = model.get("one_vs_rest", [model])
    titles = [f"class {name}" for name in model["classes"]] if len(parts) > 1 else ["weight"]
    columns = [[*parts[0]["columns"], "(intercept)"], *([*part["weights"], part["intercept"]] for part in parts)]
    return Grid(name="weights", columns=["feature", *titles], rows=[list(row) for row in zip(*columns, strict=True)])


MODULE = Module(
    name="HomoLR",
    summary="Trains one logistic regression on rows that several parties hold, by securely averaging their weights.",
    parameters=HomoLRParameters,
    roles={"guest": "fedflow.components.homo_lr.task:run", "host": "fedflow.components.homo_lr.task:run"},
    version=3,
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=(
        COLUMNS_MESSAGE,
        *horizontal_messages("row counts, sample weights, weights and losses"),
    ),
    agreed=(*AGREED, "aggregate_iters", "init_param.init_method", "init_param.init_const", "init_param.random_seed"),
    review=review_horizontal,
    weights=_weights,
)
