"""HeteroSSHELR: HeteroLR, with the choice of keeping the weights secret from their own members."""

from typing import Literal

from pydantic import Field

from fedflow.components.vertical.declaration import vertical_module
from fedflow.components.vertical.parameters import CalibratedParameters
from fedflow.components.vertical.sshe import SSHE_AGREED, SSHEParameters, review_sshe, sshe_messages


class HeteroSSHELRParameters(CalibratedParameters, SSHEParameters):
    optimizer: Literal["sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd"] = Field(
        "sgd", description="How a gradient becomes a step."
    )


MODULE = vertical_module(
    name="HeteroSSHELR",
    summary="Trains and applies a vertical logistic regression whose weights can stay secret-shared.",
    parameters=HeteroSSHELRParameters,
    task="fedflow.components.hetero_lr.task:run",
    messages=sshe_messages(classifies=True),
    agreed=SSHE_AGREED,
    review=review_sshe,
)
