"""Scores from a model that holds every split. Nothing is sent."""

from functools import cache, partial

from fedflow.components.boosting.columns import read_column
from fedflow.components.boosting.ensemble import Ensemble
from fedflow.components.boosting.tree import Flags, HostTest, Rows, Test, leaves_of
from fedflow.components.training.matrix import Floats
from fedflow.runtime.table import Table


def add_scores(scores: Floats, ensemble: Ensemble, table: Table, first_round: int = 0) -> Floats:
    """`scores`, to which the trees from that round on have been added in place."""
    values = cache(partial(read_column, table, **ensemble.model["missing"]))

    def passes(test: Test | HostTest, rows: Rows) -> Flags:
        assert isinstance(test, Test)
        return test.passes(values(test.column)[rows])

    for tree, added in ensemble.trees(first_round):
        scores += added[leaves_of([tree], len(table), lambda asked: [passes(*each) for each in asked])[0]]
    return scores
