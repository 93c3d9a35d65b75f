"""Find each row's leaves, when some tests are known only to a host.

1. The guest moves rows down all trees at once, one level at a time.
2. It tells each host which rows stand at which of that host's splits, and the host says which of them go left.

The guest learns each row's path. A host learns which rows reach its splits. One round trip could serve all levels
only if the host answered for every row at every split, which would tell the guest far more.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fedflow.components.boosting.tree import Flags, HostTest, Rows, Test, Tree, leaves_of
from fedflow.components.receiving import flags, receive, typed
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context

Values = Callable[[str], Floats]  # a column of the rows being scored, by its name
_PATHS = 2**22  # rows times trees that are followed at once


def route(context: Context, trees: Sequence[Tree], values: Values, rows: int) -> Iterator[tuple[slice, list[Rows]]]:
    """The guest's side: for one stretch of rows after another, their leaves in each tree."""
    step = max(1, _PATHS // max(1, len(trees)))
    for start in range(0, rows, step):
        stop = min(start + step, rows)
        yield slice(start, stop), leaves_of(trees, stop - start, partial(_ask, context, values, start))
    for host in context.hosts:
        context.send(host, "rows_at_splits", None)


def answer_routing(context: Context, tests: Sequence[Test], values: Values, rows: int) -> None:
    """A host's side."""

    def read(sent: Any) -> list[tuple[Test, Rows]]:
        if sent is None:
            return []
        asked = typed(sent["rows"], np.ndarray)
        if asked.ndim != 1 or asked.dtype != np.uint32 or asked.max(initial=0) >= rows:
            raise ValueError("it names rows that the table lacks")
        groups = np.split(asked.astype(np.intp), np.cumsum(sent["counts"])[:-1])
        return [(tests[typed(number, int)], group) for number, group in zip(sent["splits"], groups, strict=True)]

    while questions := receive(context, context.guest, "rows_at_splits", read):
        passed = [test.passes(values(test.column)[group]) for test, group in questions]
        context.send(context.guest, "directions", np.packbits(np.concatenate(passed)))


def _ask(context: Context, values: Values, start: int, asked: list[tuple[Test | HostTest, Rows]]) -> list[Flags]:
    answers: dict[int, Flags] = {}
    by_party: dict[int, list[tuple[int, int, Rows]]] = {}
    for place, (test, rows) in enumerate(asked):
        if isinstance(test, Test):
            answers[place] = test.passes(values(test.column)[start + rows])
        else:
            by_party.setdefault(test.party, []).append((place, test.number, start + rows))
    waiting = []
    for host in context.hosts:
        if host.party in by_party:
            places, numbers, groups = zip(*by_party[host.party], strict=True)
            counts = [len(group) for group in groups]
            question = {"splits": numbers, "counts": counts, "rows": np.concatenate(groups).astype(np.uint32)}
            context.send(host, "rows_at_splits", question)
            waiting.append((host, places, counts))
    for host, places, counts in waiting:
        passed = receive(context, host, "directions", partial(flags, count=sum(counts)))
        answers |= zip(places, np.split(passed, np.cumsum(counts)[:-1]), strict=True)
    return [answers[place] for place in range(len(asked))]
