"""HomoOneHotEncoder: one-hot encoding that gives every party the same columns."""

from pydantic import Field

from fedflow.components.columns import NAMES_FOUND
from fedflow.components.one_hot import OneHotParameters
from fedflow.spec.module import Message, Module, Usage


class HomoOneHotParameters(OneHotParameters):
    need_alignment: bool = Field(True, description="Whether every party encodes the categories of all parties.")


def _aligns(usage: Usage) -> bool:
    return bool(usage.agreed.need_alignment) and not usage.has_model


def _has_more_hosts(usage: Usage) -> bool:
    return _aligns(usage) and sum(member.role == "host" for member in usage.parameters) > 1


_SHARE = "random numbers, which mean something only to the guest and the first host together"

MODULE = Module(
    name="HomoOneHotEncoder",
    summary="Like OneHotEncoder, with the union of all parties' categories. Nobody is told who has which.",
    parameters=HomoOneHotParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.homo_one_hot.task:run"),
    required_roles=("guest",),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    messages=(
        NAMES_FOUND,
        Message("columns", "host", "guest", "a hash of the names of the encoded columns", _aligns, lambda _: 1),
        Message("share", "host", "guest", _SHARE, _has_more_hosts),
        Message("share", "host", "host", _SHARE, _has_more_hosts),
        Message("offers", "guest", "host", "blinded points, sent to the first host", _aligns),
        Message("answers", "host", "guest", "blinded points that show the union of all parties' categories", _aligns),
        Message("present", "guest", "host", "the union of all parties' categories, two bits at a time", _aligns),
    ),
    agreed=("need_alignment",),
)
