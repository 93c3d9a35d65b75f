"""Union: puts a party's tables one below the other."""

from pydantic import Field

from fedflow.spec.module import Module, NullMeansDefault, Parameters


class UnionParameters(Parameters, NullMeansDefault):
    allow_missing: bool = Field(False, description="Whether a table may lack some features. Its rows get no value.")
    keep_duplicate: bool = Field(
        False, description="Whether a row whose id an earlier table has is kept, with the id ID_COMPONENT."
    )


MODULE = Module(
    name="Union",
    summary="Joins the rows of several tables, matching columns by name. Of rows with one id, the first table's stays.",
    parameters=UnionParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.union.task:run"),
    inputs=("data",),
    many_sources=True,
)
