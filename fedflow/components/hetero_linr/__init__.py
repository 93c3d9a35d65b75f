"""HeteroLinR: linear regression over columns that different parties hold for the same rows."""

from pydantic import Field

from fedflow.components.training.messages import TRAINING_METRICS
from fedflow.components.training.parameters import AGREED
from fedflow.components.vertical.messages import quadratic_messages
from fedflow.components.vertical.parameters import VerticalParameters, review
from fedflow.spec.module import Module


class HeteroLinRParameters(VerticalParameters):
    max_iter: int = Field(20, ge=1, description="The largest number of epochs.")


MODULE = Module(
    name="HeteroLinR",
    summary="Trains and applies a linear regression on the guest's label and every party's columns.",
    parameters=HeteroLinRParameters,
    roles={"guest": "fedflow.components.hetero_linr.task:run", "host": "fedflow.components.hetero_linr.task:run"},
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=quadratic_messages(classifies=False),
    agreed=AGREED,
    review=review,
)
