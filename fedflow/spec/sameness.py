"""Whether two components do the same work, however their confs spell it."""

from collections.abc import Mapping

from fedflow.spec.findings import show
from fedflow.spec.module import Module
from fedflow.spec.plan import Component, Json, Part
from fedflow.spec.validation import parsed


def definition(component: Component, modules: Mapping[str, Module]) -> Json:
    """What the plan says of a component that bears on its outputs."""
    parts = [[*part.member, _effective(part, modules.get(component.module))] for part in component.parts]
    return {**component.model_dump(mode="json", exclude={"when", "policy", "parts"}), "parts": parts}


def changed_parameter(old: Component, new: Component, modules: Mapping[str, Module]) -> str | None:
    """The first one that differs, in words. The components have the same module and members."""
    module = modules.get(new.module)
    for before, after in zip(old.parts, new.parts, strict=True):
        if change := _first_change("", _effective(before, module), _effective(after, module)):
            return f"for {after.member}, {change}"
    return None


def _effective(part: Part, module: Module | None) -> Json | None:
    """With the defaults filled in. A task that does not run has no other parameters that matter."""
    if not part.run:
        return {"need_run": False}
    parameters = parsed(module, part)
    return parameters.model_dump(mode="json") if parameters else part.parameters


def _first_change(path: str, before: object, after: object) -> str | None:
    if isinstance(before, dict) and isinstance(after, dict):
        changes = (_first_change(f"{path}.{key}", before.get(key), after.get(key)) for key in {**before, **after})
        return next(filter(None, changes), None)
    return None if before == after else f"{path[1:]} was {show(before)} and is now {show(after)}"
