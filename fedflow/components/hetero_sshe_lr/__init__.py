"""HeteroSSHELR: HeteroLR, with the choice of keeping the weights secret from their own members."""

from typing import Literal

from pydantic import Field

from fedflow.components.training.messages import TRAINING_METRICS
from fedflow.components.vertical.parameters import CalibratedParameters
from fedflow.components.vertical.sshe import SSHE_AGREED, SSHEParameters, review_sshe, sshe_messages
from fedflow.spec.module import Module


class HeteroSSHELRParameters(CalibratedParameters, SSHEParameters):
    optimizer: Literal["sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd"] = Field(
        "sgd", description="How a gradient becomes a step."
    )


MODULE = Module(
    name="HeteroSSHELR",
    summary="Trains and applies a vertical logistic regression whose weights can stay secret-shared.",
    parameters=HeteroSSHELRParameters,
    roles={"guest": "fedflow.components.hetero_lr.task:run", "host": "fedflow.components.hetero_lr.task:run"},
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=sshe_messages(classifies=True),
    agreed=SSHE_AGREED,
    review=review_sshe,
)
