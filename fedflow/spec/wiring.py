"""Connects each component's inputs in a DSL to the outputs that they name."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedflow.spec.conditions import parse_condition
from fedflow.spec.findings import Findings, show, unknown
from fedflow.spec.module import Module
from fedflow.spec.plan import MODEL_LOADER, Component, Condition, Json, Part, Plan, Policy, Quorum, Source

TRAINED_PREFIX = "pipeline"


@dataclass(frozen=True)
class Node:
    """A component before it has members. `module` is None if it is unknown."""

    name: str
    path: str
    module: Module | None
    inputs: dict[str, tuple[Source, ...]]
    model: Source | None
    consults: dict[Source, str]  # each with the module that makes it
    data_outputs: tuple[str, ...]
    model_output: str | None
    wired: bool  # false if a fault was found in its inputs
    when: Condition | None
    body: Json

    def component(self, parts: tuple[Part, ...], policy: Policy, quorum: Quorum | None = None) -> Component:
        """Only of a DSL that has no fault."""
        assert self.module
        return Component(
            name=self.name,
            module=self.module.name,
            module_version=self.module.version,
            inputs=self.inputs,
            model=self.model,
            consults=tuple(self.consults),
            data_outputs=self.data_outputs,
            model_output=self.model_output,
            parts=parts,
            when=self.when,
            policy=policy,
            quorum=quorum,
            independent=not self.module.messages,
        )


@dataclass(frozen=True)
class Declared:
    body: Json
    path: str
    module: Module | None
    outputs: dict[str, tuple[str, ...]]  # by kind, as the DSL lists them

    def given(self, kind: str) -> tuple[str, ...]:
        """FATE's files list outputs that a module never writes. That only matters if something reads them."""
        if self.module is None:
            return self.outputs[kind]
        return self.outputs[kind][: self.module.data_outputs if kind == "data" else int(self.module.gives_model)]


@dataclass(frozen=True)
class Wiring:
    declared: Mapping[str, Declared]
    predicting: bool
    trained: Plan | None
    found: Findings

    def node(self, name: str) -> Node:
        own, before = self.declared[name], len(self.found.faults)
        path = f"{own.path}.input"
        block = self.found.block(own.body.get("input"), path, ("data", "model", "isometric_model", "cache"))
        self._check_cache(own, block.get("cache"), f"{path}.cache")
        # What they helped to decide is in the trained model, and the components that made them may be gone.
        consulted = None if self.predicting and block.get("model") else block.get("isometric_model")
        consults = self._consults(own, consulted, f"{path}.isometric_model")
        inputs = self._data(own, block.get("data"), f"{path}.data")
        model = self._model(own, block.get("model"), f"{path}.model")
        # With no trained job to check against, its models cannot be connected; that fault is reported elsewhere.
        wired = len(self.found.faults) == before and (model is not None or not block.get("model"))
        model_output = next(iter(own.given("model")), None)
        outputs = own.given("data"), model_output
        return Node(name, own.path, own.module, inputs, model, consults, *outputs, wired, self._when(own), own.body)

    def _check_cache(self, own: Declared, value: object, path: str) -> None:
        """A cache only saves FATE time, so nothing is connected: the reader works from its own data."""
        references = self.found.array(value, path)
        if references and own.module and not own.module.matches_ids:
            self.found.fault(path, f"a cache input is not supported for {own.module.name}; remove it")
            return
        for index, reference in enumerate(references):
            name, _, output = str(reference).partition(".")
            match self.declared.get(name):
                case Declared(body={"output": {"cache": list(listed)}}) if output in listed:
                    self.found.note(path, "no cache is kept: this component matches its own inputs afresh")
                case _:
                    self.found.fault(f"{path}[{index}]", f"{show(reference)} is not a cache output of this job")

    def _when(self, own: Declared) -> Condition | None:
        if own.body.get("when") is None:
            return None
        try:
            return parse_condition(own.body["when"], {name: other.module for name, other in self.declared.items()})
        except ValueError as error:
            self.found.fault(f"{own.path}.when", str(error))
            return None

    def _data(self, own: Declared, value: object, path: str) -> dict[str, tuple[Source, ...]]:
        module, inputs = own.module, {}
        block = self.found.block(value, path)
        for name, listed in block.items():
            here = f"{path}.{name}"
            references = self.found.array(listed, here)
            if module and name not in module.inputs:
                self.found.fault(here, unknown(f"{module.name} input", name, module.inputs))
            elif module and len(references) > 1 and not module.many_sources:
                self.found.fault(here, f"{module.name} takes one source here, not {len(references)}")
            elif self.predicting and name == "train_data" and references:
                self.found.fault(here, "a predict job does not train; use test_data, and the trained model as an input")
            sources: list[Source] = []
            for index, reference in enumerate(references):
                source = self._source(reference, "data", f"{here}[{index}]")
                if source in sources:
                    self.found.fault(f"{here}[{index}]", f"{show(reference)} is listed twice")
                elif source:
                    sources.append(source)
            if sources:
                inputs[name] = tuple(sources)
        if module and module.needs_input and module.inputs and not any(block.values()):
            self.found.fault(path, f"{module.name} needs an input; connect {' or '.join(module.inputs)}")
        return inputs

    def _model(self, own: Declared, value: object, path: str) -> Source | None:
        references = self.found.array(value, path)
        if not references:
            return None
        if own.module and not own.module.takes_model:
            self.found.fault(path, f"{own.module.name} takes no model")
            return None
        if len(references) > 1:
            self.found.fault(path, f"a component takes one model, not {len(references)}")
        reference, path = references[0], f"{path}[0]"
        pieces = reference.split(".") if isinstance(reference, str) else []
        if len(pieces) == 3 and pieces[0] == TRAINED_PREFIX:
            source, maker = self._trained_source(pieces[1], pieces[2], path)
        else:
            source = self._source(reference, "model", path)
            module = self.declared[source.component].module if source else None
            maker = module.name if module else None
        if own.module and maker and maker not in (own.module.name, MODEL_LOADER):
            self.found.fault(path, f"{show(reference)} is a model of {maker}, which {own.module.name} cannot use")
        return source

    def _consults(self, own: Declared, value: object, path: str) -> dict[Source, str]:
        references = self.found.array(value, path)
        if references and own.module and not own.module.consults:
            self.found.fault(path, f"{own.module.name} takes no isometric_model")
            return {}
        sources: dict[Source, str] = {}
        for index, reference in enumerate(references):
            if (source := self._source(reference, "model", here := f"{path}[{index}]")) is None:
                continue
            maker = self.declared[source.component].module
            if own.module and maker and maker.name != MODEL_LOADER:
                if maker.name not in own.module.consults:
                    usable = f"{own.module.name} reads those of {', '.join(own.module.consults)}"
                    self.found.fault(here, f"{show(reference)} is a model of {maker.name}; {usable}")
                elif maker.name in sources.values():
                    self.found.fault(here, f"{show(reference)} is a second model of {maker.name}; list only one")
            sources[source] = maker.name if maker else ""
        return sources

    def _source(self, reference: object, kind: str, path: str) -> Source | None:
        if not isinstance(reference, str) or reference.count(".") != 1:
            self.found.fault(path, f'must be "COMPONENT.OUTPUT", such as "reader_0.data", not {show(reference)}')
            return None
        name, output = reference.split(".")
        if (other := self.declared.get(name)) is None:
            self.found.fault(path, unknown("component", name, self.declared))
        elif output in other.given(kind):
            return Source.model_construct(component=name, output=output)  # bad names are reported where declared
        elif other.module and output in other.outputs[kind]:
            self.found.fault(path, f"{name} lists the {kind} output {show(output)}, but {other.module.name} lacks it")
        elif not other.outputs[kind]:
            self.found.fault(path, f"{name} lists no {kind} output; add {show(output)} to {other.path}.output.{kind}")
        else:
            self.found.fault(path, unknown(f"{kind} output", output, other.outputs[kind]))
        return None

    def _trained_source(self, name: str, output: str, path: str) -> tuple[Source | None, str | None]:
        """The source, and the module that made it."""
        if not self.predicting:
            self.found.fault(path, 'only a predict job can use a trained model; set job_type to "predict"')
        elif self.trained is not None:
            makers = {c.name: c for c in self.trained.components if c.model_output}
            if (maker := makers.get(name)) is None:
                self.found.fault(path, unknown("trained model", name, makers))
            elif output != maker.model_output:
                self.found.fault(path, unknown("model output", output, [str(maker.model_output)]))
            else:
                return Source(component=name, output=output, trained=True), maker.module
        return None, None
