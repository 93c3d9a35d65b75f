"""HeteroSSHELinR: HeteroLinR, with the choice of keeping the weights secret from their own members."""

from pydantic import Field

from fedflow.components.training.messages import TRAINING_METRICS
from fedflow.components.vertical.sshe import SSHE_AGREED, SSHEParameters, review_sshe, sshe_messages
from fedflow.spec.module import Module


class HeteroSSHELinRParameters(SSHEParameters):
    max_iter: int = Field(20, ge=1, description="The largest number of epochs.")


MODULE = Module(
    name="HeteroSSHELinR",
    summary="Trains and applies a vertical linear regression whose weights can stay secret-shared.",
    parameters=HeteroSSHELinRParameters,
    roles={"guest": "fedflow.components.hetero_linr.task:run", "host": "fedflow.components.hetero_linr.task:run"},
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=sshe_messages(classifies=False),
    agreed=SSHE_AGREED,
    review=review_sshe,
)
