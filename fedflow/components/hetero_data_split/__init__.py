"""HeteroDataSplit: splits rows that the parties share, in the same way at every party."""

from fedflow.components.sampling import choice_messages
from fedflow.components.sampling.split_parameters import SplitParameters
from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, Review, Usage

_IN_ORDER = "stratified rows are dealt in order, so hosts can read the labels of rows near the ends of the parts"


def _review(usage: Usage) -> Review:
    guests = [given for member, given in usage.parameters.items() if member.role == "guest"]
    shows = len(usage.parameters) > len(guests) and any(given.stratified and not given.shuffle for given in guests)
    return Review(notes=(Remark("shuffle", _IN_ORDER),) if shows else ())


MODULE = Module(
    name="HeteroDataSplit",
    summary="Splits the shared rows into three outputs: train, validate and test. The guest's parameters decide.",
    parameters=SplitParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.sampling.split:run_vertical"),
    required_roles=("guest",),
    inputs=("data",),
    data_outputs=3,
    when_predicting="bypass",
    messages=choice_messages("which of the three parts each row goes to"),
    review=_review,
    keeps_columns=True,
)
