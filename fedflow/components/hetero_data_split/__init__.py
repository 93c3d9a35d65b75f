"""HeteroDataSplit: splits rows that the parties share, in the same way at every party."""

from fedflow.components.sampling import choice_messages
from fedflow.components.sampling.split_parameters import SplitParameters
from fedflow.spec.module import Module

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
    keeps_columns=True,
)
