"""A module such as FedAvg stands for whichever of its variants, each a plug-in, its parameter `model` names.

The variant takes its place in the DSL, so versions, grants and consent treat it like any other plug-in.
"""

from collections.abc import Mapping
from typing import Any

from fedflow.spec.findings import Findings, show
from fedflow.spec.module import Module
from fedflow.spec.plan import Json


def with_variants(dsl: object, conf: Json, modules: Mapping[str, Module], found: Findings) -> object:
    """What is malformed is left as it is, for the DSL's reader to report."""
    if not isinstance(dsl, dict) or not isinstance(components := dsl.get("components"), dict):
        return dsl
    families = {name.casefold(): name for name, module in modules.items() if module.has_variants}
    chosen = {}
    for name, body in components.items():
        if (family := families.get(str(_at(body, "module")).casefold())) is None:
            continue
        steps = ("component_parameters", "common", name, "model")
        wanted = _at(conf, *steps)
        variants = sorted(other for other, module in modules.items() if module.variant_of == family)
        if wanted in variants:
            chosen[name] = {**body, "module": wanted}
        else:
            problem = "is missing" if wanted is None else f"this site has no {family} model {show(wanted)}"
            advice = f"name one of {', '.join(variants)}" if variants else "install one as a plug-in at every site"
            found.fault(".".join(["conf", *steps]), f"{problem}; {advice}")
    return {**dsl, "components": components | chosen} if chosen else dsl


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
