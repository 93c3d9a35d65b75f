"""What a module's review is told of the components before its own."""

from collections.abc import Mapping, Sequence

from fedflow.spec import graph
from fedflow.spec.members import Member
from fedflow.spec.module import Module, Parameters, Usage
from fedflow.spec.plan import Part
from fedflow.spec.wiring import Node


class Upstream:
    """Takes a job's components in the order of `nodes`, each once its parts are known."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._idle: set[str] = set()  # these leave no model to consult
        self._parameters: dict[str, Mapping[Member, Parameters]] = {}
        self._weighing: set[str] = set()  # the guest's output of these has sample weights

    def add(self, node: Node, module: Module, parts: Sequence[Part], parameters: Mapping[Member, Parameters]) -> None:
        self._parameters[node.name] = parameters
        guest = next((own for member, own in parameters.items() if member.role == "guest"), None)
        said = guest.weighs() if guest else None
        passes_on = self._is_weighted(node) and not module.scores
        if said or (said is None and passes_on):
            self._weighing.add(node.name)
        if parts and not any(part.run for part in parts) and node.model is None:
            self._idle.add(node.name)

    def usage(self, node: Node, parameters: Mapping[Member, Parameters]) -> Usage:
        return Usage(
            parameters,
            inputs=frozenset(node.inputs),
            has_model=node.model is not None,
            consulted={
                maker: self._parameters.get(source.component, {})
                for source, maker in node.consults.items()
                if source.component not in self._idle
            },
            unconsulted=self._unconsulted(node),
            weighted=self._is_weighted(node),
        )

    def _is_weighted(self, node: Node) -> bool:
        sources = node.inputs.get("train_data", node.inputs.get("data", ()))
        return any(source.component in self._weighing for source in sources)

    def _unconsulted(self, node: Node) -> frozenset[str]:
        """The modules that its rows pass through after a model that it consults, and whose own it does not."""
        nodes, consulted = self._nodes, {source.component for source in node.consults}
        if not consulted:
            return frozenset()
        consulted |= {other.name for other in nodes if other.model and other.model.component in consulted}
        above = graph.ancestors(nodes)
        passed = above[node.name] - consulted - self._idle
        return frozenset(n.module.name for n in nodes if n.module and n.name in passed and above[n.name] & consulted)
