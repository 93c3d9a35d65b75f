"""What the frame has done so far. It rides in each of the learner's checkpoints.

A task is a series of fits, one for each fold and class. A resumed attempt takes the finished ones from here, and
goes on in the middle of the next.
"""

import json
from typing import Any

from fedflow.components.training.resume import resume
from fedflow.runtime.context import Context
from fedflow.spec.plan import Json
from fedflow.spec.results import Point

_STEPS_PER_FIT = 10**6


class Journal:
    def __init__(self, context: Context) -> None:
        self._context = context
        saved = resume(context)
        self._resumed: Any | None = saved["learner"] if saved else None
        self._fits: list[Json] = json.loads(bytes(saved["fits"])) if saved else []
        self._begun = 0
        for fit in self._fits:
            for point in fit["points"]:
                context.report(Point(**point))

    def begin_fit(self) -> tuple[Json, Any | None]:
        """The next fit's record, to be filled with JSON, and the learner's state if it was interrupted."""
        self._begun += 1
        if self._begun > len(self._fits):
            self._fits.append({"points": []})
            return self._fits[-1], None
        return self._fits[self._begun - 1], self._resumed if self._begun == len(self._fits) else None

    def log(self, name: str, epoch: int, value: float, *, subject: str, split: str = "train") -> None:
        point = Point(name=name, subject=subject, split=split, step_label="epoch", step=epoch, value=value)
        self._fits[-1]["points"].append(point.model_dump())
        self._context.report(point)

    def save(self, epochs: int, state: Any) -> None:
        step = (self._begun - 1) * _STEPS_PER_FIT + epochs
        self._context.save_checkpoint(step, {"learner": state, "fits": json.dumps(self._fits).encode()})
