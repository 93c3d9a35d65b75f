"""Where a component's rows come from. It serves a DSL's nodes and a plan's components alike."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from fedflow.spec.plan import Source


class Wired(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def inputs(self) -> Mapping[str, tuple[Source, ...]]: ...


def tables(component: Wired) -> list[Source]:
    """The sources of all its data inputs, in the DSL's order."""
    return [source for sources in component.inputs.values() for source in sources]


def feeders(component: Wired) -> set[str]:
    return {source.component for source in tables(component)}


def ancestors(components: Iterable[Wired]) -> dict[str, set[str]]:
    """For each, all that its rows have passed through. Each must come after those that it reads from."""
    above: dict[str, set[str]] = {}
    for component in components:
        direct = feeders(component)
        above[component.name] = direct.union(*(above.get(name, ()) for name in direct))
    return above
