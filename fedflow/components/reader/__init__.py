"""Reader: brings an uploaded table, or an earlier job's output, into a job."""

import re
from typing import Any, Self

from pydantic import AliasChoices, Field, ValidationInfo, field_validator, model_validator

from fedflow.spec.ids import table_name_problem
from fedflow.spec.module import JobOutput, Module, ParameterGroup, Parameters, TableName
from fedflow.spec.plan import JobId, Name

_OUTPUT_NAME = re.compile(r"job ([0-9]{20,25})/([\w-]+)\.([\w-]+)")  # a JobOutput's namespace and name


class TableParam(ParameterGroup):
    namespace: str | None = Field(None, min_length=1, description="The namespace that the table was uploaded to.")
    name: str | None = Field(
        None,
        min_length=1,
        validation_alias=AliasChoices("name", "table_name"),
        description="The table's name. It may also be spelt table_name.",
    )
    job_id: JobId | None = Field(None, description="Instead: an earlier job of the same initiator.")
    component_name: Name | None = Field(None, description="That job's component. Each member reads its own output.")
    data_name: Name | None = Field(None, description="Which of its data outputs; by default the first.")

    @model_validator(mode="before")
    @classmethod
    def _read_output_name(cls, given: Any) -> Any:
        """`flow component output-data-table` gives an output a namespace and a name, and scripts pass them on."""
        if isinstance(given, dict) and len(given) == 2:
            name = given.get("name", given.get("table_name"))
            if match := _OUTPUT_NAME.fullmatch(f"{given.get('namespace')}/{name}"):
                return {"job_id": match[1], "component_name": match[2], "data_name": match[3]}
        return given

    @field_validator("namespace", "name")
    @classmethod
    def _could_be_uploaded(cls, text: str | None) -> str | None:
        """Or a job that waits for its tables would wait for ever."""
        if text is not None and (problem := table_name_problem(text)):
            raise ValueError(problem)
        return text

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        given = {name for name, value in self if value is not None}
        if given != {"namespace", "name"} and given - {"data_name"} != {"job_id", "component_name"}:
            raise ValueError("give namespace and name, or job_id, component_name and perhaps data_name")
        return self


class ReaderParameters(Parameters):
    table: TableParam | None = Field(None, validate_default=True, description="The table to read. Required.")

    @field_validator("table")
    @classmethod
    def _is_given(cls, table: TableParam | None, info: ValidationInfo) -> TableParam | None:
        if table is None and info.data.get("need_run"):
            raise ValueError('no table is given; add "table": {"namespace": ..., "name": ...} for this member')
        return table

    def source_table(self) -> TableName | JobOutput | None:
        match self.table if self.need_run else None:
            case TableParam(namespace=str(namespace), name=str(name)):
                return TableName(namespace, name)
            case TableParam(job_id=str(job_id), component_name=str(component), data_name=output):
                return JobOutput(job_id, component, output)
        return None


MODULE = Module(
    name="Reader",
    summary="Brings in a table that was uploaded at this party, or this party's share of an earlier job's output.",
    parameters=ReaderParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.reader.task:run"),
    needs_input=False,
)
