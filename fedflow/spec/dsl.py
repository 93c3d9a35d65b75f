"""Reads FATE's DSL, version 2: which components a job has, and how they are connected."""

import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from fedflow.spec import graph, policies
from fedflow.spec.conf import FATE_2, TO_VERSION_2, is_fate_2
from fedflow.spec.findings import Findings, show, unknown
from fedflow.spec.ids import MAX_NAME, NAME
from fedflow.spec.limits import MAX_OUTPUTS, shape_excess
from fedflow.spec.module import Module
from fedflow.spec.plan import Plan
from fedflow.spec.wiring import Declared, Node, Wiring

_UNUSED_KEYS = ("provider", "CodePath", "need_deploy")  # of a component
# Modules that FATE's users may ask for, which are no misspelling of one that is installed.
_NOT_BUILT_IN = {
    "HomoNN": "FedAvg trains a network of your own",
    "HeteroNN": "HeteroSecureBoost is the vertical model that is not linear",
    **dict.fromkeys(
        ["HeteroKmeans", "FTL", "PositiveUnlabeled", "FeldmanVerifiableSum", "SecureInformationRetrieval"],
        "`fedflow module list` shows those that are",
    ),
    "DataIO": "use DataTransform",
}


def read_dsl(
    dsl: object, root: str, modules: Mapping[str, Module], found: Findings, *, predicting: bool, trained: Plan | None
) -> list[Node]:
    """The components, each after those that it reads from."""
    if problem := _other_version(dsl):
        found.fault(root, problem)
        raise found.refuse("The job")
    document = found.block(dsl, root, ("components", "provider"))
    bodies = found.block(document.get("components"), f"{root}.components")
    if document.get("components") in (None, {}):
        found.fault(f"{root}.components", "a job needs at least one component")
    if excess := shape_excess(len(bodies), parties=0, members=0):
        found.fault(f"{root}.components", excess)
        raise found.refuse("The job")
    _check_names(((name, f"{root}.components.{name}") for name in bodies), found)
    declared = {name: _declare(body, f"{root}.components.{name}", modules, found) for name, body in bodies.items()}
    wiring = Wiring(declared, predicting, trained, found)
    return _in_order({name: wiring.node(name) for name in declared}, found)


def _other_version(dsl: object) -> str | None:
    """A DSL states no version. Version 1 shows by its inputs, which read the conf's `args` instead of a Reader."""
    if is_fate_2(dsl):
        return FATE_2
    components = dsl.get("components") if isinstance(dsl, dict) else None
    if isinstance(components, dict) and "args" not in components and any(map(_reads_args, components.values())):
        return f"this DSL is in version 1, and only version 2 is supported; {TO_VERSION_2}"
    return None


def _reads_args(body: object) -> bool:
    match body:
        case {"input": {"data": dict(inputs)}}:
            sources = (source for listed in inputs.values() if isinstance(listed, list) for source in listed)
            return any(isinstance(source, str) and source.startswith("args.") for source in sources)
    return False


def _check_names(names: Iterable[tuple[object, str]], found: Findings) -> None:
    seen: dict[str, str] = {}
    for name, path in names:
        if not isinstance(name, str) or not re.fullmatch(NAME, name):
            found.fault(path, f"a name has 1 to {MAX_NAME} ASCII letters, digits, _ or -, and does not start with -")
        elif name.lower() in seen:  # they would share a file on a disk that ignores case
            found.fault(path, f"clashes with {show(seen[name.lower()])}; names must differ in more than letter case")
        else:
            seen[name.lower()] = name


def _absent_module(wanted: str, modules: Mapping[str, Module]) -> str:
    instead = next((text for name, text in _NOT_BUILT_IN.items() if name.lower() == wanted.lower()), None)
    return f"the module {wanted} is not supported; {instead}" if instead else unknown("module", wanted, modules)


def _declare(value: object, path: str, modules: Mapping[str, Module], found: Findings) -> Declared:
    body = found.block(value, path, ("module", "input", "output", "when", *policies.KEYS, *_UNUSED_KEYS))
    if "need_deploy" in body:
        found.note(f"{path}.need_deploy", "is of DSL version 1 and has no effect, as in FATE; deploy picks components")
    wanted, module = body.get("module"), None
    if not isinstance(wanted, str):
        found.fault(f"{path}.module", 'must be the name of a module, such as "Reader"')
    elif (module := next((m for name, m in modules.items() if name.lower() == wanted.lower()), None)) is None:
        found.fault(f"{path}.module", _absent_module(wanted, modules))
    output = found.block(body.get("output"), f"{path}.output", ("data", "model", "cache"))
    outputs = {}
    for kind in ("data", "model"):
        names = found.array(output.get(kind), f"{path}.output.{kind}")
        if len(names) > MAX_OUTPUTS:
            found.fault(f"{path}.output.{kind}", f"may list at most {MAX_OUTPUTS} outputs, not {len(names):,}")
            names = []
        _check_names(((name, f"{path}.output.{kind}[{index}]") for index, name in enumerate(names)), found)
        outputs[kind] = tuple(name for name in names if isinstance(name, str))
    return Declared(body, path, module, outputs)


def _in_order(nodes: dict[str, Node], found: Findings) -> list[Node]:
    reads: dict[str, list[str]] = {}
    for name, node in nodes.items():
        sources = [*graph.tables(node), node.model, *node.consults]
        read = [source.component for source in sources if source and not source.trained]
        reads[name] = list(dict.fromkeys([*read, node.when.metric.component] if node.when else read))
    while True:
        try:
            return [nodes[name] for name in TopologicalSorter(reads).static_order()]
        except CycleError as error:
            cycle = error.args[1]
            edges = list(pairwise(cycle))
            conditional = [(a, b) for a, b in edges if (when := nodes[b].when) and when.metric.component == a]
            earlier, later = (conditional or edges)[0]
            key, subject = ("when", "the condition and the inputs") if conditional else ("input", "the inputs")
            found.fault(f"{nodes[later].path}.{key}", f"{subject} form a cycle: {' -> '.join(cycle)}")
            reads[later].remove(earlier)  # so that the next pass finds any other cycle
