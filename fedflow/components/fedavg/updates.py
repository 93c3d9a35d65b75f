"""A member's update for one step, and the guest's mean of all members'.

The weights are handled in pieces that fit the processor's cache. What is summed is each member's change to them,
times its examples, so a weight that no member moved stays exactly as it was. Masked changes are worked out in double
precision, and others in that of the weights, but at least single.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.fedavg.client import Arrays, Measured, differing_shape
from fedflow.components.training.matrix import Floats
from fedflow.crypto.masks import Masks, open_sum
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.plan import Json

_PIECE = 2**16
_UNIT = 256  # examples; it leaves a masked sum 39 bits before the binary point, and 24 after


@dataclass(frozen=True)
class Update:
    start: Arrays
    fitted: Arrays  # empty in the step that only evaluates
    measured: dict[str, Measured]  # by split

    @property
    def names(self) -> dict[str, list[str]]:
        return {split: sorted(each.metrics) for split, each in self.measured.items()}

    def message(self, masks: Masks | None) -> Json:
        if masks is None:
            return {"names": self.names, "values": [self.figures(), *self.fitted]}
        return {"names": self.names, "values": self.terms(masks)}

    def figures(self) -> Floats:
        """For each split its examples, and then each metric times those. Training comes first."""
        rows = ((m.examples, [1.0, *(m.metrics[name] for name in sorted(m.metrics))]) for m in self.measured.values())
        return np.array([examples / _UNIT * value for examples, values in rows for value in values])

    def terms(self, masks: Masks | None) -> Arrays:
        figures = self.figures()
        if masks is None:
            with np.errstate(over="ignore", invalid="ignore"):  # found when the weights are moved
                return list(_terms(figures, self.fitted, self.start, np.float32))
        try:
            return list(map(masks.hide, _terms(figures, self.fitted, self.start, np.float64)))
        except OverflowError as error:
            raise TaskError("diverged", "a change of a weight, or a metric, is too large for a secure sum") from error


class Total:
    """At the guest. It holds one sum however many hosts there are."""

    def __init__(self, own: Update, masks: Masks | None) -> None:
        self._own, self._masked, self._sums = own, masks is not None, own.terms(masks)

    def add(self, host: Member, message: Any) -> None:
        own = self._own
        if not isinstance(message, dict) or not is_arrays(values := message.get("values")):
            raise TaskError("bad_message", f"{host} did not send an update")
        if message.get("names") != own.names:
            theirs = f"{message.get('names')!s:.200}"
            raise TaskError("module_error", f"{host} returned the metrics {theirs}, and the guest {own.names}")
        assert isinstance(values, list)
        if self._masked:
            sound = not differing_shape(values, self._sums) and all(value.dtype == np.uint64 for value in values)
        else:
            sound = not differing_shape(values, [self._sums[0], *own.fitted])
        if not sound:
            raise TaskError("bad_message", f"the update of {host} does not fit the model")
        terms = values if self._masked else _terms(values[0], values[1:], own.start, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for total, term in zip(self._sums, terms, strict=True):
                total += term

    def metrics(self) -> Iterator[tuple[str, str, float]]:
        """The split, name and mean of each."""
        figures = iter(self._open(0).tolist())
        for split, names in self._own.names.items():
            examples, *sums = (next(figures) for _ in range(len(names) + 1))
            yield from ((split, name, total / examples) for name, total in zip(names, sums, strict=True) if examples)

    def mean_changes(self) -> Iterator[Floats]:
        """One for each of `pieces`."""
        if (examples := float(self._open(0)[0])) <= 0:
            raise TaskError("bad_input", "no site trained on any example")
        for index in range(1, len(self._sums)):
            change = self._open(index)
            change /= examples
            yield change

    def _open(self, index: int) -> Floats:
        return open_sum([self._sums[index]]) if self._masked else self._sums[index]


def pieces(arrays: Arrays) -> Iterator[NDArray[Any]]:
    """Views, if the arrays are contiguous."""
    for array in arrays:
        flat = array.reshape(-1)
        yield from (flat[start : start + _PIECE] for start in range(0, len(flat), _PIECE))


def is_arrays(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(array, np.ndarray) for array in value)


def _terms(figures: Floats, fitted: Arrays, start: Arrays, least: type[np.floating]) -> Iterator[Floats]:
    yield figures
    for new, old in zip(pieces(fitted), pieces(start), strict=False):
        change = np.subtract(new, old, dtype=np.promote_types(old.dtype, least))
        change *= float(figures[0])
        yield change
