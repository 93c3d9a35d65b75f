"""Run every member of a module in one process, with no site, and record what they send each other."""

import io
import json
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from fedflow.runtime import models, wire
from fedflow.runtime.context import Consulted, Context, load_function
from fedflow.runtime.table import Scan, Table, write_batches, write_parquet
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Module
from fedflow.spec.plan import Json
from fedflow.spec.results import Point, Result, collect

_Address = tuple[Member, Member, str, int]


@dataclass(frozen=True)
class Given:
    """What one member starts with."""

    parameters: Json = field(default_factory=dict)
    inputs: Mapping[str, Table | Mapping[str, Table]] = field(default_factory=dict)
    model: Json | None = None
    checkpoints: dict[int, bytes] = field(default_factory=dict)  # filled as it runs; pass it again to resume
    min_intersection: int = 0  # the setting of its site
    consulted: Sequence[Consulted] = ()


@dataclass
class Produced:
    """What one member ends with."""

    tables: dict[int, Table] = field(default_factory=dict)
    model: Json | None = None
    kept: dict[int, Json] = field(default_factory=dict)  # models, by step
    summary: Json = field(default_factory=dict)
    reported: list[Result | Point] = field(default_factory=list)

    @property
    def results(self) -> list[Result]:
        return collect(self.reported)


@dataclass(frozen=True)
class Sent:
    sender: Member
    receiver: Member
    kind: str
    data: bytes

    @property
    def value(self) -> Any:
        return wire.decode(self.data)


@dataclass(frozen=True)
class Run:
    produced: dict[Member, Produced]
    transcript: list[Sent]


def run_in_memory(
    module: Module,
    members: Mapping[Member, Given],
    *,
    attempt: int = 0,
    seed: int = 0,
    cores: int = 1,
    checkpoint_always: bool = False,
) -> Run:
    """Run each member in a thread. Raises the first error of any member, and reports a deadlock as one."""
    post = _Post(len(members))
    contexts = [
        _MemoryContext(module, member, members, post, checkpoint_always, attempt=attempt, seed=seed, cores=cores)
        for member in members
    ]

    def run(context: _MemoryContext) -> None:
        try:
            parameters = module.parameters.model_validate(members[context.member].parameters)
            load_function(module.roles[context.member.role])(context, parameters)
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            post.leave(error)
        else:
            post.leave(None)

    threads = [threading.Thread(target=run, args=(context,), daemon=True) for context in contexts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if post.error:
        raise post.error
    return Run({context.member: context.produced for context in contexts}, post.transcript)


def _as_stored(model: Json) -> Json:
    file = io.BytesIO()
    models.write(model, file)
    return models.read(file.getvalue())


class _Post:
    def __init__(self, members: int) -> None:
        self.transcript: list[Sent] = []
        self.error: BaseException | None = None
        self._running = members
        self._held: dict[_Address, bytes] = {}
        self._awaited: set[_Address] = set()
        self._changed = threading.Condition()

    def put(self, address: _Address, data: bytes) -> None:
        with self._changed:
            self.transcript.append(Sent(*address[:3], data))
            self._held[address] = data
            self._awaited.discard(address)
            self._changed.notify_all()

    def take(self, address: _Address) -> bytes:
        with self._changed:
            while address not in self._held:
                self._awaited.add(address)
                if self.error or len(self._awaited) == self._running:
                    waits = "; ".join(f"{to} waits for {kind!r} from {by}" for by, to, kind, _ in self._awaited)
                    raise TaskError("deadlock", waits)
                self._changed.wait()
            return self._held.pop(address)

    def leave(self, error: BaseException | None) -> None:
        with self._changed:
            self._running -= 1
            self.error = self.error or error
            self._changed.notify_all()


class _MemoryContext(Context):
    def __init__(
        self,
        module: Module,
        member: Member,
        members: Mapping[Member, Given],
        post: _Post,
        checkpoint_always: bool,
        **run: int,
    ) -> None:
        super().__init__(module, member, tuple(members), **run)
        self.produced = Produced()
        self._given = members[member]
        self.min_intersection = self._given.min_intersection
        self._shared = post
        self._checkpoint_always = checkpoint_always

    def read_all(self, name: str) -> dict[str, Table]:
        tables = self._given.inputs.get(name, {})
        return {"input.data": tables} if isinstance(tables, Table) else dict(tables)

    def scan(self, name: str = "data") -> Scan:
        file = io.BytesIO()
        write_parquet(self.read(name), file)
        return Scan(pa.py_buffer(file.getvalue()))

    def read_model(self) -> Json | None:
        return self._given.model

    def read_consulted(self) -> list[Consulted]:
        return list(self._given.consulted)

    def write_batches(self, batches: Iterable[Table], position: int = 0) -> None:
        listed = list(batches)
        write_batches(listed, io.BytesIO())  # fail here on what a site could not store
        self.produced.tables[position] = listed[0].with_rows(pa.concat_tables([batch.rows for batch in listed]))

    def pass_on(self, name: str) -> None:
        self.write(self.read(name))

    def write_model(self, model: Json) -> None:
        self.produced.model = _as_stored(model)

    def keep_model(self, step: int, model: Json) -> None:
        self.produced.kept[step] = _as_stored(model)

    def summarize(self, summary: Json) -> None:
        self.produced.summary = json.loads(json.dumps(summary, allow_nan=False))

    def report(self, result: Result | Point) -> None:
        self.produced.reported.append(result)

    def checkpoint_due(self) -> bool:
        return self._checkpoint_always

    def save_checkpoint(self, step: int, state: Any) -> None:
        self._given.checkpoints[step] = b"".join(wire.encode(state))

    def checkpoints(self) -> list[int]:
        return sorted(self._given.checkpoints)

    def load_checkpoint(self, step: int) -> Any:
        return wire.decode(bytearray(self._given.checkpoints[step]))

    def _post(self, receiver: Member, kind: str, sequence: int, pieces: list[wire.Buffer]) -> None:
        self._shared.put((self.member, receiver, kind, sequence), b"".join(pieces))

    def _fetch(self, sender: Member, kind: str, sequence: int) -> wire.Buffer:
        return bytearray(self._shared.take((sender, self.member, kind, sequence)))
