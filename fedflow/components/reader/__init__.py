"""Reader: brings an uploaded table into a job."""

from pydantic import AliasChoices, Field, ValidationInfo, field_validator

from fedflow.spec.module import Module, ParameterGroup, Parameters, TableName


class TableParam(ParameterGroup):
    namespace: str = Field(min_length=1, description="The namespace that the table was uploaded to.")
    name: str = Field(
        min_length=1,
        validation_alias=AliasChoices("name", "table_name"),
        description="The table's name. It may also be spelt table_name.",
    )


class ReaderParameters(Parameters):
    table: TableParam | None = Field(None, validate_default=True, description="The table to read. Required.")

    @field_validator("table")
    @classmethod
    def _is_given(cls, table: TableParam | None, info: ValidationInfo) -> TableParam | None:
        if table is None and info.data.get("need_run"):
            raise ValueError('no table is given; add "table": {"namespace": ..., "name": ...} for this member')
        return table

    def source_table(self) -> TableName | None:
        return TableName(self.table.namespace, self.table.name) if self.table and self.need_run else None


MODULE = Module(
    name="Reader",
    summary="Brings a table that was uploaded at this party into the job.",
    parameters=ReaderParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.reader.task:run"),
    needs_input=False,
)
