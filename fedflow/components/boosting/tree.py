"""A decision tree: its form in a model, how rows pass through it, and how it is shown."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.spec.plan import Json
from fedflow.spec.results import TreeNode, Trees

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]

_MOST_NODES_SHOWN = 20_000


@dataclass(frozen=True)
class Test:
    """A row goes left if its value is at most the threshold. With no threshold, if it has any value."""

    column: str
    threshold: float | None
    missing_left: bool

    def passes(self, values: Floats) -> Flags:
        passed = values <= (np.inf if self.threshold is None else self.threshold)
        return passed | np.isnan(values) if self.missing_left else passed

    def __str__(self) -> str:
        if self.threshold is None:
            return f"{self.column} has a value"
        return f"{self.column} <= {self.threshold:.6g}" + " or missing" * self.missing_left


@dataclass(frozen=True)
class HostTest:
    """A test that only a host knows, by its number there."""

    party: int
    number: int

    def __str__(self) -> str:
        return f"host {self.party}'s split {self.number}"


@dataclass
class Node:
    rows: int  # of those that it was trained on
    value: list[float]  # what a row that ends here adds to its scores; the learning rate is included
    test: Test | HostTest | None = None  # None in a leaf
    gain: float = 0.0
    left: int = 0  # the left child's position in the tree; the right one follows it


Tree = list[Node]  # the root comes first, and a child after its parent
Answer = Callable[[list[tuple[Test | HostTest, Rows]]], list[Flags]]


def leaves_of(trees: Sequence[Tree], rows: int, answer: Answer) -> list[Rows]:
    """Each row's leaf in each tree. `answer` says which rows go left; it is asked once a level, for all trees."""
    leaves = [np.zeros(rows, np.intp) for _ in trees]
    everyone = np.arange(rows)
    level = [(index, 0, everyone) for index in range(len(trees))]
    while level:
        asked = []
        for index, position, here in level:
            node = trees[index][position]
            if node.test is None:
                leaves[index][here] = position
            elif len(here):
                asked.append((index, node.left, node.test, here))
        level = []
        for (index, left, _, here), passed in zip(asked, answer([each[2:] for each in asked]), strict=True):
            level += [(index, left, here[passed]), (index, left + 1, here[~passed])]
    return leaves


def leaf_values(tree: Tree) -> Floats:
    """One row for each node, to be indexed by leaves."""
    return np.array([node.value for node in tree])


def importance(trees: Iterable[Tree], columns: Sequence[str], kind: Literal["split", "gain"]) -> dict[str, float]:
    totals = dict.fromkeys(columns, 0.0)
    for tree in trees:
        for node in tree:
            if isinstance(node.test, Test):
                totals[node.test.column] += node.gain if kind == "gain" else 1
    return totals


def shown(trees: Iterable[tuple[str, Tree]]) -> Trees:
    """Trees by their titles. Of a very large model, only the first."""
    drawn: dict[str, list[TreeNode]] = {}
    room = _MOST_NODES_SHOWN
    for title, tree in trees:
        if (room := room - len(tree)) < 0:
            break
        drawn[title] = [
            TreeNode(text=str(node.test), children=(node.left, node.left + 1), rows=node.rows)
            if node.test
            else TreeNode(text=", ".join(f"{value:+z.4g}" for value in node.value), rows=node.rows)
            for node in tree
        ]
    return Trees(name="trees", trees=drawn)


def to_json(tree: Tree) -> list[Json]:
    return [asdict(node) if node.test else {"rows": node.rows, "value": node.value} for node in tree]


def from_json(nodes: Iterable[Json]) -> Tree:
    def read(test: Any) -> Test | HostTest | None:
        return test and (HostTest if "party" in test else Test)(**test)

    return [replace(Node(**node), test=read(node.get("test"))) for node in nodes]
