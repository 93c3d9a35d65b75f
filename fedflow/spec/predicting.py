"""What a predict job takes from the job that trained its model: the graph, the models and the parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fedflow.spec import graph
from fedflow.spec.dsl import read_dsl
from fedflow.spec.findings import Findings, unknown
from fedflow.spec.members import Member
from fedflow.spec.module import Module
from fedflow.spec.plan import Component, Json, Plan, Source
from fedflow.spec.wiring import TRAINED_PREFIX


@dataclass(frozen=True)
class Trained:
    """The job that trained a model."""

    job_id: str
    plan: Plan


def check_predict_dsl(dsl: object, trained: Plan, modules: Mapping[str, Module]) -> None:
    found = Findings()
    read_dsl(found.storable(dsl, "dsl"), "dsl", modules, found, predicting=True, trained=trained)
    if found.faults:
        raise found.refuse("The predict DSL")


def predict_dsl(trained: Plan, modules: Mapping[str, Module], components: Sequence[str] | None) -> Json:
    """The DSL that applies these components' models; by default, all but those that only validate or evaluate."""
    found = Findings()
    known = {component.name: component for component in trained.components}
    chosen = _worth_deploying(trained, modules) if components is None else set()
    for index, name in enumerate(found.array(found.storable(components, "components"), "components")):
        if isinstance(name, str) and name in known:
            chosen.add(name)
        else:
            found.fault(f"components[{index}]", unknown("component", str(name), known))
    bypassed = {name for name, component in known.items() if _when_predicting(component, modules) == "bypass"}
    chosen -= bypassed

    def deployed(source: Source) -> str:
        """A step that is left out is bypassed, unless later models depend on what it learnt."""
        while source.component not in chosen:
            skipped = known[source.component]
            if not skipped.inputs:
                chosen.add(skipped.name)  # the rows have to come from somewhere
                break
            if (skipped.model_output or skipped.model) and skipped.runners and skipped.name not in bypassed:
                found.fault(f"dsl.components.{skipped.name}", "prepares the rows for later components; deploy it too")
            source = next(iter(_predict_inputs(skipped, modules).values()))[0]
        return f"{source.component}.{source.output}"

    bodies: Json = {}
    for component in reversed(known.values()):
        if component.name in chosen:
            inputs = _predict_inputs(component, modules)
            data = {name: list(dict.fromkeys(map(deployed, sources))) for name, sources in inputs.items()}
            wires = {"data": data, "model": _trained_model(component, known, modules, found)}
            body = {
                "module": component.module,
                "input": {kind: wire for kind, wire in wires.items() if wire},
                "output": {"data": list(component.data_outputs)} if component.data_outputs else None,
            }
            bodies[component.name] = {key: value for key, value in body.items() if value}
    if found.faults:
        raise found.refuse("The deployment")
    dsl = {"components": dict(reversed(bodies.items()))}
    check_predict_dsl(dsl, trained, modules)
    return dsl


def _predict_inputs(component: Component, modules: Mapping[str, Module]) -> dict[str, tuple[Source, ...]]:
    module = modules.get(component.module)
    if "train_data" in component.inputs and module and module.scores:
        return {"test_data": component.inputs["train_data"]}
    return component.inputs


def _when_predicting(component: Component, modules: Mapping[str, Module]) -> str:
    return modules[component.module].when_predicting if component.module in modules else "run"


def _worth_deploying(plan: Plan, modules: Mapping[str, Module]) -> set[str]:
    """The ends of the graph once what only reports or advises is gone, and whatever they read when they predict."""
    kept = [component for component in plan.components if _when_predicting(component, modules) != "if_listed"]
    read = {name for component in kept for name in graph.feeders(component)}
    consulted = {source.component for component in kept for source in component.consults}
    scorers = {c.name for c in kept if c.module in modules and modules[c.module].scores}
    last_scorers = {name for name in scorers if not scorers.intersection(plan.downstream([name])) - {name}}
    chosen = {component.name for component in kept} - read - (consulted - last_scorers)
    for component in reversed(kept):
        if component.name in chosen:
            chosen |= {s.component for sources in _predict_inputs(component, modules).values() for s in sources}
    return chosen


def _trained_model(
    component: Component, known: Mapping[str, Component], modules: Mapping[str, Module], found: Findings
) -> list[str]:
    module = modules.get(component.module)
    if module is None or not (module.takes_model and module.gives_model):
        return []
    maker = component
    while maker.model and not maker.model.trained and "train_data" not in maker.inputs:
        maker = known[maker.model.component]  # it only applied this one's model
    if maker.model_output:
        return [f"{TRAINED_PREFIX}.{maker.name}.{maker.model_output}"]
    if maker.runners:
        found.fault(
            f"dsl.components.{maker.name}.output.model", "the training job kept no model; add it and train again"
        )
    return []


def inherited_parameters(trained: Plan, name: str, module: Module, *, configured: bool) -> dict[Member, Json]:
    """A reader inherits only held-out tables, and only if the conf leaves it out: no job is to score training rows."""
    component = trained.component(name)
    if component is None or component.module != module.name:
        return {}
    if module.reads_table and (configured or not _is_held_out(trained, name)):
        return {}
    return {part.member: part.parameters or {} for part in component.parts}


def _is_held_out(trained: Plan, reader: str) -> bool:
    """Whether its rows were validated or tested with, and never trained on."""
    reached = {reader, *(name for name, above in graph.ancestors(trained.components).items() if reader in above)}
    inputs = (named for component in trained.components for named in component.inputs.items())
    uses = {name for name, sources in inputs if any(source.component in reached for source in sources)}
    return "train_data" not in uses and not uses.isdisjoint({"validate_data", "test_data"})
