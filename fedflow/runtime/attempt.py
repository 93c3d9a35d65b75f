"""The Context of a real attempt: files in the site's home, and messages through the line to it."""

import hashlib
import json
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fedflow.home import publish
from fedflow.runtime import models, wire
from fedflow.runtime.assignment import Assignment
from fedflow.runtime.borrowing import Lender
from fedflow.runtime.context import Batch, Consulted, Context, Value
from fedflow.runtime.kept import Kept
from fedflow.runtime.line import Line, Pass
from fedflow.runtime.table import Scan, Table, write_batches
from fedflow.runtime.workers import map_in_forks
from fedflow.spec.attempt import Output, Score, Traffic
from fedflow.spec.members import Member
from fedflow.spec.model_file import NPZ
from fedflow.spec.module import Module
from fedflow.spec.plan import Json
from fedflow.spec.results import Point, Result, Scores

_LONG_WAIT = 3.0  # seconds, after which the scheduler is told what the attempt waits for
_KEPT_CHECKPOINTS = 3  # members can be a checkpoint apart when an attempt dies


class Suspended(BaseException):
    """Ends the task after a checkpoint. It is no Exception, so that a module's own handlers let it pass."""


class AttemptContext(Context):
    def __init__(self, module: Module, assignment: Assignment, remote: Pass | None = None) -> None:
        run = {"attempt": assignment.attempt, "seed": assignment.seed, "cores": assignment.cores}
        super().__init__(module, assignment.member, assignment.members, **run)
        self.min_intersection = assignment.min_intersection
        self._lender = Lender.find()
        self.spread += self._lender.cores if self._lender else 0
        self.outputs: dict[tuple[str, str], Output] = {}
        self.waiting_seconds = 0.0
        self.sent_bytes = self.received_bytes = 0
        self._scores: dict[tuple[str, str, str], float] = {}
        self._assignment, self._home, self._key = assignment, assignment.site, assignment.key
        self._line = Line(self._home, self._key, remote)
        self._checkpointed = time.monotonic()
        self._suspension = self._home.suspension(self._key)
        self._checkpoints = self._home.checkpoints(self._key, assignment.first_attempt)

    def read_all(self, name: str) -> dict[str, Table]:
        paths = self._assignment.inputs.get(name, {})
        return {source: self._scan(name, path).whole() for source, path in paths.items()}

    def scan(self, name: str = "data") -> Scan:
        return self._scan(name, self._first_path(name))

    def read_model(self) -> Json | None:
        path = self._assignment.model
        return None if path is None else models.read((self._home.root / path).read_bytes())

    def read_consulted(self) -> list[Consulted]:
        return [
            Consulted(component, module, models.read((self._home.root / path).read_bytes()))
            for component, module, path in self._assignment.consulted
        ]

    def map(self, function: Callable[[Batch], Value], batches: Iterable[Batch]) -> list[Value]:
        listed = list(batches)
        if min(self.spread, len(listed)) < 2:
            return super().map(function, listed)
        return map_in_forks(function, listed, self.cores, self._lender)

    def write_batches(self, batches: Iterable[Table], position: int = 0) -> None:
        if position >= len(self._assignment.data_outputs):
            deque(batches, maxlen=0)  # a module may count or check its rows as it makes them
            return
        name = self._assignment.data_outputs[position]
        path = self._home.output_table(self._key, name)
        with publish(path) as file:
            count = write_batches(batches, file)
        self._add(Output(name, "table", self._relative(path), count))

    def pass_on(self, name: str) -> None:
        path, table = self._first_path(name), self.scan(name)
        columns = self._assignment.columns if name == "table" else None
        for output in self._assignment.data_outputs[:1]:
            if columns is None:
                self._add(Output(output, "table", path, len(table)))
            else:  # the same columns of the same version are the same input, for reuse
                self.write_batches(table.batches())
                digest = hashlib.sha256(json.dumps(columns).encode()).hexdigest()
                self._add(replace(self.outputs["table", output], original=f"{path}#{digest}"))

    def write_model(self, model: Json) -> None:
        if name := self._assignment.model_output:
            path = _write_model(self._home.output_model(self._key), model)
            self._add(Output(name, "model", self._relative(path)))

    def keep_model(self, step: int, model: Json) -> None:
        kept = Kept.of(self._home, self._key, self._assignment.first_attempt)
        _write_model(kept.path(step), model)
        kept.trim(step)

    def summarize(self, summary: Json) -> None:
        _write_json(self._home.summary(self._key), summary)

    def report(self, result: Result | Point) -> None:
        with self._home.results(self._key).open("ab") as file:
            file.write(result.model_dump_json().encode() + b"\n")
        if isinstance(result, Point | Scores):
            values = {result.name: result.value} if isinstance(result, Point) else result.values
            self._scores |= {(name, result.subject, result.split): value for name, value in values.items()}

    @property
    def scores(self) -> tuple[Score, ...]:
        return tuple(Score(*key, value) for key, value in self._scores.items() if key[0] in self._module.metrics)

    @property
    def traffic(self) -> Traffic:
        return Traffic(tuple((receiver, kind, count) for (receiver, kind), count in self._sent.items()))

    def finish(self) -> None:
        """Make the results as durable as the outputs, before the attempt is called a success."""
        if (results := self._home.results(self._key)).exists():
            with results.open("ab") as file:
                os.fsync(file.fileno())

    def checkpoint_due(self) -> bool:
        late = time.monotonic() - self._checkpointed >= self._assignment.checkpoint_seconds
        return late or self._suspension.exists()

    def save_checkpoint(self, step: int, state: Any) -> None:
        with publish(self._checkpoint(step)) as file:
            file.writelines(wire.encode(state))
        for old in [saved for saved in self.checkpoints() if saved <= step][:-_KEPT_CHECKPOINTS]:
            self._checkpoint(old).unlink()
        self._checkpointed = time.monotonic()
        if self._suspension.exists():
            raise Suspended(step)

    def checkpoints(self) -> list[int]:
        return sorted(int(path.stem) for path in self._checkpoints.glob("*.checkpoint"))

    def load_checkpoint(self, step: int) -> Any:
        return wire.decode(np.fromfile(self._checkpoint(step), np.uint8).data)

    def _post(self, receiver: Member, kind: str, sequence: int, pieces: list[wire.Buffer]) -> None:
        self._line.call("send", [self.member, receiver, kind, sequence], pieces)
        self.sent_bytes += sum(map(len, pieces))

    def _fetch(self, sender: Member, kind: str, sequence: int) -> wire.Buffer:
        started, told = time.monotonic(), False

        def meanwhile() -> None:
            nonlocal told
            if not told and time.monotonic() - started > _LONG_WAIT:
                told = True
                with suppress(OSError), publish(self._home.waiting(self._key), durable=False) as file:
                    file.write(json.dumps(asdict(Traffic(self.traffic.sent, (sender, kind, sequence)))).encode())

        try:
            data = self._line.call("receive", [sender, self.member, kind, sequence], meanwhile=meanwhile)
            self.received_bytes += len(data)
            return data
        finally:
            if told:
                self._home.waiting(self._key).unlink(missing_ok=True)
            self.waiting_seconds += time.monotonic() - started

    def _first_path(self, name: str) -> str:
        for path in self._assignment.inputs.get(name, {}).values():
            return path
        raise self._no_table(name)

    def _scan(self, name: str, path: str) -> Scan:
        return Scan(self._home.root / path, self._assignment.columns if name == "table" else None)

    def _add(self, output: Output) -> None:
        self.outputs[output.kind, output.name] = output

    def _relative(self, path: Path) -> str:
        return str(path.relative_to(self._home.root))

    def _checkpoint(self, step: int) -> Path:
        return self._checkpoints / f"{step:d}.checkpoint"


def _write_model(path: Path, model: Json) -> Path:
    path = path.with_suffix(NPZ) if models.has_arrays(model) else path
    with publish(path) as file:
        models.write(model, file)
    return path


def _write_json(path: Path, value: Json) -> None:
    text = json.dumps(value, allow_nan=False)
    with publish(path) as file:
        file.write(text.encode())
