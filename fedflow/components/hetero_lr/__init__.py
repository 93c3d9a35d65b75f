"""HeteroLR: logistic regression over columns that different parties hold for the same rows."""

from fedflow.components.vertical.declaration import vertical_module
from fedflow.components.vertical.messages import quadratic_messages
from fedflow.components.vertical.parameters import CalibratedParameters


class HeteroLRParameters(CalibratedParameters):
    pass


MODULE = vertical_module(
    name="HeteroLR",
    summary="Trains and applies a logistic regression on the guest's label and every party's columns.",
    parameters=HeteroLRParameters,
    task="fedflow.components.hetero_lr.task:run",
    messages=quadratic_messages(classifies=True),
)
