"""What a site process has done since it started, as running totals."""

from bisect import bisect_left
from typing import Self

from fedflow.spec.plan import Record
from fedflow.spec.states import State


class Spread(Record):
    """How many durations fell at or under each bound and over the one before. The last count is of the rest."""

    bounds: tuple[float, ...]
    counts: tuple[int, ...]
    seconds: float = 0.0

    @classmethod
    def over(cls, *bounds: float) -> Self:
        return cls(bounds=bounds, counts=(0,) * (len(bounds) + 1))

    def plus(self, seconds: float) -> Self:
        counts = list(self.counts)
        counts[bisect_left(self.bounds, seconds)] += 1
        return self.model_copy(update={"counts": tuple(counts), "seconds": self.seconds + max(0.0, seconds)})


class Activity(Record):
    ticks: Spread
    waits: Spread  # of jobs, from their arrival to their start
    jobs: dict[State, int]  # that ended
    attempts: dict[State, int]  # that ran at this site, and ended
    sent: dict[int, int]  # bytes of task messages, by peer
    received: dict[int, int]
