"""HeteroSecureBoost: boosted trees over columns that different parties hold for the same rows."""

from fedflow.components.hetero_secureboost.messages import MESSAGES
from fedflow.components.hetero_secureboost.parameters import AGREED, SecureBoostParameters
from fedflow.components.training.messages import TRAINING_METRICS, trains
from fedflow.components.training.review import review_training
from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, Review, Usage


def review(usage: Usage) -> Review:
    general = review_training(usage)
    faults, notes = list(general.faults), list(general.notes)
    guests = [parameters for member, parameters in usage.parameters.items() if member.role == "guest"]
    if len(guests) > 1:
        faults.append(Remark("", "a vertical model has one guest, who holds the label; make the other parties hosts"))
    if guests and trains(usage):
        faults += guests[0].training_faults()
    if usage.agreed.EINI_inference and usage.inputs != {"test_data"}:
        notes.append(Remark("EINI_inference", "it hides the paths of test_data, not those of the other inputs"))
    return Review(tuple(faults), tuple(notes))


MODULE = Module(
    name="HeteroSecureBoost",
    summary="Trains and applies gradient-boosted trees on the guest's label and every party's columns.",
    parameters=SecureBoostParameters,
    roles={
        "guest": "fedflow.components.hetero_secureboost.task:run_guest",
        "host": "fedflow.components.hetero_secureboost.task:run_host",
    },
    required_roles=("guest", "host"),
    inputs=("train_data", "validate_data", "test_data"),
    takes_model=True,
    gives_model=True,
    metrics=TRAINING_METRICS,
    messages=MESSAGES,
    agreed=AGREED,
    review=review,
)
