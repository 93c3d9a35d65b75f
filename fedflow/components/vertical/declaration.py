"""What the declarations of all vertical linear modules have in common."""

from collections.abc import Callable

from fedflow.components.training.messages import TRAINING_METRICS
from fedflow.components.training.parameters import AGREED
from fedflow.components.vertical.parameters import VerticalParameters, review
from fedflow.spec.module import Message, Module, Review, Usage


def vertical_module(
    *,
    name: str,
    summary: str,
    parameters: type[VerticalParameters],
    task: str,
    messages: tuple[Message, ...],
    agreed: tuple[str, ...] = AGREED,
    review: Callable[[Usage], Review] = review,
) -> Module:
    """`task` names the function that the guest and the hosts all run."""
    return Module(
        name=name,
        summary=summary,
        parameters=parameters,
        roles={"guest": task, "host": task},
        version=3,  # one for all, because they share their protocols
        required_roles=("guest", "host"),
        inputs=("train_data", "validate_data", "test_data"),
        takes_model=True,
        gives_model=True,
        metrics=TRAINING_METRICS,
        messages=messages,
        agreed=agreed,
        review=review,
    )
