"""A job's conf and DSL, from the dicts or files that a caller gives."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedflow.spec.errors import Invalid

Document = Mapping[str, Any] | str | os.PathLike[str]
_FATE_2_YAML = re.compile(rb"^(dag|schema_version) *:", re.MULTILINE)


def load(document: Document, what: str) -> Any:
    if not isinstance(document, str | os.PathLike):
        return plain(document, what)
    try:
        data = Path(document).expanduser().read_bytes()
    except OSError as error:
        raise Invalid(f"{document} cannot be read: {error.strerror}. Give the {what} as a dict or a path.") from None
    return parse(data, str(document))


def parse(data: bytes, name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                raise Invalid(f"{name} has the key {json.dumps(key)} twice in one object. Keep one of them.")
        return dict(pairs)

    try:
        # Given bytes, the parser tells UTF-8 from UTF-16 and skips a byte order mark.
        return json.loads(data, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        if _FATE_2_YAML.search(data):
            from fedflow.spec.conf import FATE_2  # it loads pydantic, which few calls need

            raise Invalid(f"{name}: {FATE_2}.") from None
        raise Invalid(f"{name} is not valid JSON: line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise Invalid(f"{name} is nested too deeply, or holds a number that is too long.") from None


def plain(value: object, what: str) -> Any:
    """A copy in JSON's own types. NumPy's numbers, which searches and DataFrames give, become Python's."""

    def simpler(item: Any) -> Any:
        if isinstance(item, Mapping):
            return dict(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return json.loads(json.dumps(value, default=simpler, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The {what} cannot be sent as JSON: {error}.") from None


def changed(conf: Any, dsl: Any, parameters: Mapping[str, Any]) -> Any:
    from fedflow.spec import overrides  # it loads pydantic, which few calls need

    values = plain(parameters, "parameters")
    try:
        graph = conf.get("dsl") if dsl is None else dsl
        # A predict job's components are known only to the site, which checks them.
        components = list(graph["components"]) if graph else [word for path in values for word in path.split(".")]
        return overrides.apply(conf, values, components)
    except (AttributeError, KeyError, TypeError):
        raise Invalid(
            "`parameters` must be a dict, and the conf and DSL valid. Submit them without it to see their faults."
        ) from None
