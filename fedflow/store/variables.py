"""Read settings from FEDFLOW_* variables."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from typing import Any, get_origin

from pydantic.fields import FieldInfo

from fedflow.spec.errors import Invalid, Remark

_PREFIX = "FEDFLOW_"
_NOT_SETTINGS = ("FEDFLOW_HOME", "FEDFLOW_URL", "FEDFLOW_TOKEN", "FEDFLOW_LENDER")
_FOR_MODULES = "FEDFLOW_MODULE_"


def variable_of(setting: str) -> str:
    return _PREFIX + setting.upper()


def read(settings: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """By setting, not yet checked. An empty variable is absent. No value is quoted, because it may be a password."""
    known = {variable_of(name): name for name in settings}
    values: dict[str, Any] = {}
    faults = []
    for variable, text in sorted(os.environ.items()):
        if not text or not variable.startswith(_PREFIX) or variable in _NOT_SETTINGS:
            continue
        if (name := known.get(variable)) is None:
            if not variable.startswith(_FOR_MODULES):
                faults.append(Remark(variable, _unknown(variable, [*known, *_NOT_SETTINGS])))
        elif get_origin(settings[name].annotation) in (tuple, dict) and text.lstrip().startswith(("[", "{")):
            try:
                values[name] = tomllib.loads(f"value = {text}")["value"]
            except ValueError:
                faults.append(
                    Remark(variable, 'must be TOML, as ["a", "b"] or {a = "b"}, or words with spaces between')
                )
        else:
            values[name] = text
    if faults:
        raise Invalid("The site's settings are not valid.", faults)
    return values


def _unknown(variable: str, known: list[str]) -> str:
    endings = [name.removeprefix(_PREFIX) for name in known]  # or the prefix would make them all look alike
    near = difflib.get_close_matches(variable.removeprefix(_PREFIX).upper(), endings, 1)
    return "there is no such setting" + (f"; did you mean {_PREFIX}{near[0]}?" if near else "")
