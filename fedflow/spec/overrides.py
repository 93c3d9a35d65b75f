"""Change single parameters of a conf, as a rerun or a sweep does.

`lr.init_param.init_method` names a parameter of every member, and `host[0].reader.table.name` that of one.
"""

import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from fedflow.spec.findings import Findings, unknown
from fedflow.spec.members import ROLES
from fedflow.spec.plan import Json

_PATH = re.compile(rf"(?:({'|'.join(ROLES)})\[([0-9]{{1,4}})\]\.)?([\w-]+(?:\.[^.]+){{1,8}})")


def apply(conf: Json, values: Mapping[str, Any], components: Collection[str], root: str = "parameters") -> Json:
    """A copy of a valid conf. Raises Invalid for a bad path; the values are checked when the copy is planned."""
    found, changed = Findings(), deepcopy(conf)
    # The narrower paths come last, or a wider one would undo them.
    for path, value in sorted(values.items(), key=lambda item: ("[" in item[0], item[0].count("."))):
        if (match := _PATH.fullmatch(path)) is None:
            found.fault(f"{root}.{path}", 'must look like "lr.alpha", or "host[0].lr.alpha" for one member')
            continue
        role, index, steps = match[1], match[2], match[3].split(".")
        if steps[0] not in components:
            found.fault(f"{root}.{path}", unknown("component", steps[0], components))
            continue
        section = _descend(changed, ["component_parameters"])
        if role is None:  # a role's block would win over `common`
            for body in (section.get("role") or {}).values():
                for block in [body, *(body or {}).values()]:
                    _remove(block, steps)
        block_path = ["common"] if role is None else ["role", role, str(int(index))]
        _descend(section, [*block_path, *steps[:-1]])[steps[-1]] = value
    if found.faults:
        raise found.refuse("The change")
    return changed


def _descend(block: Json, steps: list[str]) -> Json:
    for step in steps:
        if not isinstance(block.get(step), dict):
            block[step] = {}
        block = block[step]
    return block


def _remove(block: object, steps: list[str]) -> None:
    for step in steps[:-1]:
        block = block.get(step) if isinstance(block, dict) else None
    if isinstance(block, dict):
        block.pop(steps[-1], None)
