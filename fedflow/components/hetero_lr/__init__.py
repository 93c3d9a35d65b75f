"""HeteroLR: logistic regression over columns that different parties hold for the same rows."""

from fedflow.components.training.messages import TRAINING_METRICS
from fedflow.components.training.parameters import AGREED
from fedflow.components.vertical.messages import quadratic_messages
from fedflow.components.vertical.parameters import CalibratedParameters, review
from fedflow.spec.module import Module


class HeteroLRParameters(CalibratedParameters):
    pass


MODULE = Module(
    name="HeteroLR",
    summary="Trains and applies a logistic regression on the guest's label and every party's columns.",
    parameters=HeteroLRParameters,
    roles={"guest": "fedflow.components.hetero_lr.task:run", "host": "fedflow.components.hetero_lr.task:run"},
    version=3,
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=quadratic_messages(classifies=True),
    agreed=AGREED,
    review=review,
)
