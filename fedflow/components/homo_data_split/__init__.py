"""HomoDataSplit: each party splits its own rows."""

from fedflow.components.sampling.split_parameters import SplitParameters
from fedflow.spec.module import Module

MODULE = Module(
    name="HomoDataSplit",
    summary="Splits each party's own rows into three outputs: train, validate and test.",
    parameters=SplitParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.sampling.split:run_horizontal"),
    inputs=("data",),
    data_outputs=3,
    when_predicting="bypass",
    keeps_columns=True,
)
