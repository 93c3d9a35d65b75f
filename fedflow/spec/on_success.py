"""Reads `job_parameters.common.on_success`: the tables to save and the model tag to move."""

import re
from collections.abc import Mapping

from fedflow.spec.conditions import parse_condition, read_measured
from fedflow.spec.findings import Findings, show, unknown
from fedflow.spec.ids import LABEL, LABEL_RULE, table_name_problem
from fedflow.spec.module import Module
from fedflow.spec.plan import Json, OnSuccess, Plan, SavedTable, Source


def read_on_success(
    value: object, path: str, plan: Plan, modules: Mapping[str, Module], local_party: int | None, found: Findings
) -> OnSuccess | None:
    block = found.block(value, path, ("save", "model_tag"))
    listed = enumerate(found.array(block.get("save"), f"{path}.save"))
    tables = [table for index, item in listed if (table := _saved(item, f"{path}.save[{index}]", plan, found))]
    if len({(table.namespace, table.name) for table in tables}) < len(tables):
        found.fault(f"{path}.save", "two outputs are saved under one name")
    if block.get("model_tag") is None:
        return OnSuccess(tables=tuple(tables)) if tables else None

    path = f"{path}.model_tag"
    tag: Json = {"name": block["model_tag"]} if isinstance(block["model_tag"], str) else block["model_tag"]
    tag = found.block(tag, path, ("name", "when"))
    name = tag.get("name")
    if not isinstance(name, str) or not re.fullmatch(LABEL, name):
        found.fault(f"{path}.name", f"{LABEL_RULE}, unlike {show(name)}")
        name = None
    if plan.job_type != "train" or not any(component.model_output for component in plan.components):
        found.fault(path, "this job keeps no model, so there is nothing to tag")
    condition = read_measured(parse_condition, tag.get("when"), f"{path}.when", plan, modules, local_party, found)
    return OnSuccess(tables=tuple(tables), model_tag=name, tag_when=condition)


def _saved(value: object, path: str, plan: Plan, found: Findings) -> SavedTable | None:
    before = len(found.faults)
    block = found.block(value, path, ("output", "namespace", "name"))
    outputs = {
        f"{component.name}.{output}": Source(component=component.name, output=output)
        for component in plan.components
        if plan.initiator in component.runners
        for output in component.data_outputs
    }
    if (output := str(block.get("output"))) not in outputs:
        found.fault(f"{path}.output", unknown(f"data output of {plan.initiator}", output, outputs))
    for key in ("namespace", "name"):
        if problem := table_name_problem(block[key]) if isinstance(block.get(key), str) else "must be a string":
            found.fault(f"{path}.{key}", problem)
    if len(found.faults) > before:
        return None
    return SavedTable(source=outputs[output], namespace=block["namespace"], name=block["name"])
