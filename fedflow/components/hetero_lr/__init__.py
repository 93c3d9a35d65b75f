"""HeteroLR: logistic regression over columns that different parties hold for the same rows."""

from fedflow.components.training.parameters import AGREED, LogisticParameters
from fedflow.components.vertical.messages import MESSAGES
from fedflow.components.vertical.parameters import VerticalParameters, review
from fedflow.spec.module import Module


class HeteroLRParameters(LogisticParameters, VerticalParameters):
    pass


MODULE = Module(
    name="HeteroLR",
    summary="Trains and applies a logistic regression on the guest's label and every party's columns.",
    parameters=HeteroLRParameters,
    roles={
        "guest": "fedflow.components.hetero_lr.task:run_guest",
        "host": "fedflow.components.hetero_lr.task:run_host",
    },
    version=2,
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=("loss",),
    messages=MESSAGES,
    agreed=AGREED,
    review=review,
)
