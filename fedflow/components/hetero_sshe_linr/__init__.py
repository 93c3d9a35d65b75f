"""HeteroSSHELinR: HeteroLinR, with the choice of keeping the weights secret from their own members."""

from pydantic import Field

from fedflow.components.vertical.declaration import vertical_module
from fedflow.components.vertical.sshe import SSHE_AGREED, SSHEParameters, review_sshe, sshe_messages


class HeteroSSHELinRParameters(SSHEParameters):
    max_iter: int = Field(20, ge=1, description="The largest number of epochs.")


MODULE = vertical_module(
    name="HeteroSSHELinR",
    summary="Trains and applies a vertical linear regression whose weights can stay secret-shared.",
    parameters=HeteroSSHELinRParameters,
    task="fedflow.components.hetero_linr.task:run",
    messages=sshe_messages(classifies=False),
    agreed=SSHE_AGREED,
    review=review_sshe,
)
