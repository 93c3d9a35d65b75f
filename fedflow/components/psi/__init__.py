"""PSI: the population stability index, which measures how far each column has drifted between two tables."""

from collections.abc import Iterator

from pydantic import Field

from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, NullMeansDefault, Parameters, Review, Usage


class PSIParameters(Parameters, NullMeansDefault):
    max_bin_num: int = Field(20, ge=1, description="The most quantile bins, beside the one for missing values.")
    dense_missing_val: float | str | None = Field(None, description="A further value that counts as missing.")
    binning_error: float = Field(1e-4, ge=0, lt=1, description="Tunes FATE's estimate. Quantiles are exact.")

    def notes(self) -> Iterator[Remark]:
        if "binning_error" in self.model_fields_set:
            yield Remark("binning_error", "quantiles are exact")


def _review(usage: Usage) -> Review:
    if len(usage.inputs) == 2:
        return Review()
    return Review(faults=(Remark("", "connect the expected rows to train_data, and the actual ones to validate_data"),))


MODULE = Module(
    name="PSI",
    summary="Measures how far each of a party's own columns has drifted from train_data to validate_data.",
    parameters=PSIParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.psi.task:run"),
    inputs=("train_data", "validate_data"),
    data_outputs=0,
    gives_model=True,
    when_predicting="if_listed",
    metrics=("max_psi",),
    review=_review,
)
