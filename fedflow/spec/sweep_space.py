"""The parameters that a sweep varies. A trial's values follow from its number alone, so none is stored in advance."""

import json
import math
import random
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Literal, get_args

from fedflow.spec.findings import Findings, show, unknown
from fedflow.spec.plan import Json, Record

Range = Literal["uniform", "log_uniform", "integer"]
ROOT = "sweep.parameters"
MAX_AXES = 20
_MAX_INTEGER = 2**53
_INSIDE = (3 - math.sqrt(5)) / 2  # of the way along a range, which is no round number


class Axis(Record):
    path: str
    kind: Literal["list"] | Range
    values: tuple[Any, ...]  # of a range: its two ends

    def at(self, share: float) -> Any:
        """The value that lies this far along, from 0 up to but not including 1."""
        if self.kind == "list":
            return self.values[int(share * len(self.values))]
        low, high = self.values
        if self.kind == "integer":
            value = low + int(share * (high - low + 1))
        elif self.kind == "uniform":
            value = low * (1 - share) + high * share
        else:
            value = math.exp(math.log(low) * (1 - share) + math.log(high) * share)
        return min(max(value, low), high)

    @property
    def samples(self) -> tuple[Any, ...]:
        """The values to check at submit. One from inside a range shows whether the parameter takes fractions."""
        return self.values if self.kind in ("list", "integer") else (*self.values, self.at(_INSIDE))


def grid_size(axes: Sequence[Axis]) -> int:
    return math.prod(len(axis.values) for axis in axes)


def grid_point(axes: Sequence[Axis], number: int) -> Json:
    """Numbers start at 1, and the last axis varies fastest."""
    rest, places = number - 1, {}
    for axis in reversed(axes):
        rest, places[axis.path] = divmod(rest, len(axis.values))
    return {axis.path: axis.values[places[axis.path]] for axis in axes}


def random_point(axes: Sequence[Axis], seed: int, number: int) -> Json:
    # Of the generator's methods, Python promises only `random` to stay the same across releases.
    return {axis.path: axis.at(random.Random(f"{seed} {number} {axis.path}").random()) for axis in axes}


def read_axes(block: Json, found: Findings) -> tuple[Axis, ...]:
    if not 1 <= len(block) <= MAX_AXES:
        found.fault(ROOT, f'must name from 1 to {MAX_AXES} parameters, as in {{"lr.alpha": [0.01, 0.1]}}')
        return ()
    for first, second in combinations(block, 2):
        if _overlap(first, second):
            found.fault(f"{ROOT}.{second}", f"sets a parameter that {show(first)} sets too; keep one")
    axes = []
    for path, value in block.items():
        try:
            axes.append(_list(path, value) if isinstance(value, list) else _range(path, value))
        except ValueError as error:
            found.fault(f"{ROOT}.{path}", str(error))
    return tuple(axes)


def _list(path: str, values: list[Any]) -> Axis:
    if not values:
        raise ValueError("is empty; list at least one value")
    seen = set()
    for value in values:
        if (text := json.dumps(value, sort_keys=True)) in seen:
            raise ValueError(f"lists {show(value)} twice")
        seen.add(text)
    return Axis(path=path, kind="list", values=tuple(values))


def _range(path: str, value: object) -> Axis:
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError(f'must be a list of values, or a range such as {{"uniform": [0, 1]}}, not {show(value)}')
    ((kind, ends),) = value.items()
    if kind not in get_args(Range):
        raise ValueError(unknown("kind of range", kind, get_args(Range)))
    if not (isinstance(ends, list) and len(ends) == 2 and all(type(end) in (int, float) for end in ends)):
        raise ValueError(f"a range is two numbers, [low, high], not {show(ends)}")
    low, high = ends
    if low >= high:
        raise ValueError(f"the range {show(ends)} is {'empty' if low == high else 'reversed'}; write [low, high]")
    if kind == "log_uniform" and low <= 0:
        raise ValueError(f"a log_uniform range must lie above 0, unlike {show(ends)}")
    if kind == "integer" and not all(type(end) is int and abs(end) <= _MAX_INTEGER for end in ends):
        raise ValueError(f"an integer range needs whole numbers within ±2^53, not {show(ends)}")
    return Axis(path=path, kind=kind, values=(low, high))


def _overlap(first: str, second: str) -> bool:
    (one, _, steps), (other, _, other_steps) = (f"{path}.".rpartition("].") for path in (first, second))
    same_member = one == other or not (one and other)
    return same_member and (steps.startswith(other_steps) or other_steps.startswith(steps))
