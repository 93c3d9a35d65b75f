"""HeteroLinR: linear regression over columns that different parties hold for the same rows."""

from pydantic import Field

from fedflow.components.vertical.declaration import vertical_module
from fedflow.components.vertical.messages import quadratic_messages
from fedflow.components.vertical.parameters import VerticalParameters


class HeteroLinRParameters(VerticalParameters):
    max_iter: int = Field(20, ge=1, description="The largest number of epochs.")


MODULE = vertical_module(
    name="HeteroLinR",
    summary="Trains and applies a linear regression on the guest's label and every party's columns.",
    parameters=HeteroLinRParameters,
    task="fedflow.components.hetero_linr.task:run",
    messages=quadratic_messages(classifies=False),
)
