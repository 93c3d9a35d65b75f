"""Scorecard: credit scores from a binary model's probabilities, and points for each bin of the guest's columns."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, NullMeansDefault, Parameters, Review, Usage
from fedflow.spec.plan import MODEL_LOADER

BINNING, SCALING = "HeteroFeatureBinning", "FeatureScale"
REGRESSIONS = ("HeteroLR", "HeteroSSHELR")
NO_REGRESSION = "points per bin need the regression's model too; add it to isometric_model"
NO_BINNING = f"there are no points per bin without a {BINNING} model at isometric_model"


class ScorecardParameters(Parameters, NullMeansDefault):
    method: Annotated[Literal["credit"], LOWER_CASE] = Field("credit", description="The only method.")
    offset: float = Field(500, description="The credit score at even odds.")
    factor: float = Field(20, description="The points gained when the odds of class 0 are multiplied by factor_base.")
    factor_base: float = Field(2, gt=0, description="See factor.")
    upper_limit_ratio: float = Field(3, description="The highest credit score, as a multiple of offset.")
    lower_limit_value: float = Field(0, description="The lowest credit score.")

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if self.factor_base == 1 or self.factor == 0:
            raise ValueError("factor must not be 0, and factor_base must not be 1")
        if self.upper_limit < self.lower_limit_value:
            raise ValueError("upper_limit_ratio times offset must not be below lower_limit_value")
        return self

    @property
    def per_log_odds(self) -> float:
        return self.factor / math.log(self.factor_base)

    @property
    def upper_limit(self) -> float:
        return self.upper_limit_ratio * self.offset


def _review(usage: Usage) -> Review:
    if usage.consulted and MODEL_LOADER not in usage.consulted:  # only the task knows what a loader stands for
        if usage.consulted.keys().isdisjoint(REGRESSIONS):
            return Review(faults=(Remark("", NO_REGRESSION),))
        if BINNING not in usage.consulted:
            return Review(notes=(Remark("", NO_BINNING),))
    if SCALING in usage.unconsulted:
        problem = f"a {SCALING} follows the binning, and points per bin need its model too; add it to isometric_model"
        return Review(faults=(Remark("", problem),))
    return Review()


MODULE = Module(
    name="Scorecard",
    summary="Turns a binary model's probabilities into credit scores, and warns if they are not calibrated. With the "
    "binning, scaling and regression models at isometric_model, it gives points for each bin of the guest's columns.",
    parameters=ScorecardParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.scorecard.task:run"),
    inputs=("data",),
    consults=(BINNING, SCALING, *REGRESSIONS),
    metrics=("mean_score", "observed_rate"),
    review=_review,
)
