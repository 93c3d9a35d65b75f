"""ColumnExpand: adds constant columns."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fedflow.spec.module import LOWER_CASE, Module, NullMeansDefault, Parameters

Value = Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | str


class ColumnExpandParameters(Parameters, NullMeansDefault):
    append_header: tuple[Annotated[str, Field(min_length=1)], ...] = Field((), description="The new columns' names.")
    method: Annotated[Literal["manual"], LOWER_CASE] = Field("manual", description="The only method: use fill_value.")
    fill_value: Value | tuple[Value, ...] = Field(1e-8, description="One value for all new columns, or one for each.")

    @model_validator(mode="after")
    def _one_value_each(self) -> Self:
        if len(set(self.append_header)) < len(self.append_header):
            raise ValueError("append_header lists a name twice")
        if isinstance(self.fill_value, tuple) and len(self.fill_value) not in (1, len(self.append_header)):
            raise ValueError("fill_value must be one value, or list one for each name in append_header")
        return self


MODULE = Module(
    name="ColumnExpand",
    summary="Appends columns that hold one value each.",
    parameters=ColumnExpandParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.column_expand.task:run"),
    inputs=("data",),
)
