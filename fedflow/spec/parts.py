"""Gives each member its part in a component, and traces each fault to the block where the value was written."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pydantic import BaseModel

from fedflow.spec.conf import Block, Roster, merge, read_blocks
from fedflow.spec.findings import Findings, nearest, show
from fedflow.spec.members import Member
from fedflow.spec.module import Module, Parameters
from fedflow.spec.plan import Json, Part
from fedflow.spec.upstream import Upstream
from fedflow.spec.validation import Problem, Steps, follow, validate
from fedflow.spec.wiring import Node

_SECTION = "conf.component_parameters"


@dataclass(frozen=True)
class _Reading:
    """One member's parameters."""

    values: Json
    problems: list[Problem]
    parsed: Parameters | None  # without the values at fault, so that checks across members can go on
    run: bool


def blocks_by_component(conf: Json, names: Collection[str], roster: Roster, found: Findings) -> dict[str, list[Block]]:
    blocks: dict[str, list[Block]] = {name: [] for name in names}
    for block in read_blocks(conf, "component_parameters", roster, found):
        for name, value in block.values.items():
            path = f"{block.path}.{name}"
            if name in blocks:
                blocks[name].append(Block(path, found.block(value, path), block.members, block.shared))
            else:
                hint = f"; did you mean {show(match)}?" if (match := nearest(name, names)) else ""
                found.note(path, f"the DSL has no such component, so these parameters are not used{hint}")
    return blocks


def read_parts(
    node: Node,
    module: Module,
    blocks: Sequence[Block],
    inherited: Mapping[Member, Json],
    roster: Roster,
    upstream: Upstream,
    found: Findings,
) -> tuple[tuple[Part, ...], Parameters | None]:
    """The parts, and one running member's parameters, to read agreed ones. Also adds the component to `upstream`."""
    readings = {
        member: _read(module, merge([inherited.get(member, {}), *(b.values for b in blocks if member in b.members)]))
        for member in roster.indexes
        if member.role in module.roles
    }
    check = _Check(node, module, blocks, readings, roster, found)
    check.values()
    check.unused_blocks()
    check.agreement()
    if roster.whole and check.roles():
        check.review(upstream)
    parts = tuple(Part(member=member, run=r.run, parameters=r.values) for member, r in readings.items())
    upstream.add(node, module, parts, check.runners)
    return parts, next((r.parsed for r in readings.values() if r.run), None)


def _read(module: Module, values: Json) -> _Reading:
    parsed, problems = validate(module.parameters, values)
    if problems:
        at_fault = {problem.steps[0] for problem in problems if problem.steps}
        parsed, _ = validate(module.parameters, {key: v for key, v in values.items() if key not in at_fault})
    run = parsed.need_run if parsed else values.get("need_run") is not False
    return _Reading(values, [p for p in problems if run or p.kind != "missing"], parsed, run)


@dataclass(frozen=True)
class _Check:
    node: Node
    module: Module
    blocks: Sequence[Block]
    readings: Mapping[Member, _Reading]
    roster: Roster
    found: Findings

    @property
    def runners(self) -> dict[Member, Parameters]:
        return {member: r.parsed for member, r in self.readings.items() if r.run and r.parsed is not None}

    def values(self) -> None:
        for member, reading in self.readings.items():
            for problem in reading.problems:
                self.found.fault(self._place_of(problem, member), problem.message)
        for member, parameters in self.runners.items():
            for note in parameters.notes():
                self.found.note(self._place(_steps(note.path), [member]), note.message)

    def unused_blocks(self) -> None:
        for block in self.blocks:
            if not any(member in self.readings for member in block.members):
                for problem in validate(self.module.parameters, block.values)[1]:
                    if problem.kind == "unknown":
                        self.found.fault(_join(block.path, problem.steps), problem.message)
                if block.members and block.values not in ({}, {"need_run": False}):
                    role = block.members[0].role
                    self.found.note(block.path, f"{self.module.name} has no task for the {role}, so these are not used")

    def agreement(self) -> None:
        if self.module.messages and not self.module.members_may_skip:
            self._agree("need_run", {member: reading.run for member, reading in self.readings.items()})
        for name in self.module.agreed:
            if not self._is_at_fault(_steps(name)):
                self._agree(name, {member: _value(parsed, name) for member, parsed in self.runners.items()})

    def _agree(self, name: str, values: Mapping[Member, Any]) -> None:
        first = next(iter(values), None)
        for other, value in values.items():
            if first is not None and value != values[first]:
                self.found.fault(
                    self._place(_steps(name), [first, other]),
                    f"is {show(values[first])} for {first} but {show(value)} for {other}; "
                    f"{self.module.name} needs one value, so set it under common only",
                )
                return

    def roles(self) -> bool:
        """Whether the job has the roles that the module needs."""
        path, name = f"{self.node.path}.module", self.module.name
        if not self.readings:
            self.found.fault(path, f"{name} runs on {' or '.join(self.module.roles)}, and conf.role has none")
            return False
        running = {member.role for member, reading in self.readings.items() if reading.run}
        lacking = [role for role in self.module.required_roles if running and role not in running]
        for role in lacking:
            if not (skipped := [member for member in self.readings if member.role == role]):
                self.found.fault(path, f"{name} needs the role {role}; add a party to conf.role.{role}")
            elif not self.module.messages:  # otherwise it is reported as a disagreement
                self.found.fault(self._place(("need_run",), skipped), f"{name} cannot run without the {role}")
        return not lacking

    def review(self, upstream: Upstream) -> None:
        runners = self.runners
        is_readable = len(runners) == sum(reading.run for reading in self.readings.values())
        if self.module.review is None or not (runners and is_readable and self.node.wired):
            return
        review = self.module.review(upstream.usage(self.node, runners))
        for remarks, report in ((review.faults, self.found.fault), (review.notes, self.found.note)):
            for remark in remarks:
                if not remark.path:
                    report(self.node.path, remark.message)
                elif not self._is_at_fault(steps := _steps(remark.path)):
                    report(self._place(steps, runners), remark.message)

    def _is_at_fault(self, steps: Steps) -> bool:
        return any(p.steps[:1] == steps[:1] for reading in self.readings.values() for p in reading.problems)

    def _place(self, steps: Steps, members: Collection[Member]) -> str:
        """The narrowest of these members' blocks that holds the value; for a default, where one would set it."""
        holders = [b for b in self.blocks if set(b.members) & set(members) and follow(b.values, steps)[0] == steps]
        return _join(holders[-1].path if holders else f"{_SECTION}.common.{self.node.name}", steps)

    def _place_of(self, problem: Problem, member: Member) -> str:
        steps, own = problem.steps, [block for block in self.blocks if member in block.members]
        taken, value = follow(self.readings[member].values, steps)
        if problem.kind == "unknown" or (taken == steps and not isinstance(value, dict)):
            return self._place(steps, [member])
        # The fault is in a group, which several blocks may add to: blame the first one that leaves it at fault.
        for count, block in enumerate(own, 1):
            if follow(block.values, taken)[0] == taken and (taken or problem.kind != "missing" or not block.shared):
                so_far = merge(earlier.values for earlier in own[:count])
                if problem in validate(self.module.parameters, so_far)[1]:
                    return _join(block.path, steps)
        return _join(f"{_SECTION}.role.{member.role}.{self.roster.indexes[member]}.{self.node.name}", steps)


def _value(parameters: Parameters, name: str) -> Any:
    value = reduce(lambda group, field: None if group is None else getattr(group, field), name.split("."), parameters)
    return value.model_dump() if isinstance(value, BaseModel) else value


def _steps(path: str) -> Steps:
    return tuple(int(index) if index else key for index, key in re.findall(r"\[([0-9]+)\]|([^.\[]+)", path))


def _join(path: str, steps: Steps) -> str:
    return path + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
