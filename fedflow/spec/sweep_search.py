"""Reads a sweep's document: what to try, what to measure, and when to end."""

from collections.abc import Mapping
from typing import Literal

from fedflow.spec import sweep_space
from fedflow.spec.conditions import parse_condition, parse_metric, read_measured
from fedflow.spec.findings import Findings
from fedflow.spec.module import Module
from fedflow.spec.plan import Condition, Json, Metric, Plan, Record
from fedflow.spec.sweep_space import ROOT, Axis

MAX_TRIALS = 10_000
MAX_LISTED = 500  # each listed value is planned at submit


class Search(Record):
    kind: Literal["grid", "random"]
    axes: tuple[Axis, ...]
    trials: int
    seed: int | None
    metric: Metric
    maximize: bool
    goal: Condition | None
    budget_seconds: float | None
    max_running: int
    max_failures: int | None

    def point(self, number: int) -> Json:
        if self.seed is None:
            return sweep_space.grid_point(self.axes, number)
        return sweep_space.random_point(self.axes, self.seed, number)


def read_search(written: Json, plan: Plan, modules: Mapping[str, Module], local_party: int | None) -> Search:
    """`written` has every key, with the right type. `plan` is of the conf unchanged. Raises Invalid."""
    found = Findings()
    axes = sweep_space.read_axes(found.storable(written["parameters"], ROOT), found)
    is_grid = written["search"] == "grid"
    trials = _grid_trials(written, axes, found) if is_grid else written["trials"]
    if trials is None:
        found.fault("sweep.trials", "is required for a random search")
    if (listed := sum(len(axis.values) for axis in axes)) > MAX_LISTED:
        found.fault(ROOT, f"lists {listed:,} values, and the limit is {MAX_LISTED}; use ranges in a random search")
    if (written["maximize"] is None) == (written["minimize"] is None):
        found.fault("sweep", 'needs either "maximize" or "minimize", with a metric such as "evaluation.validate.auc"')
    highest, lowest = (
        read_measured(parse_metric, written[key], f"sweep.{key}", plan, modules, local_party, found)
        for key in ("maximize", "minimize")
    )
    goal = read_measured(parse_condition, written["goal"], "sweep.goal", plan, modules, local_party, found)
    if plan.on_success:
        problem = "every trial would overwrite the last one's table or tag; tag the best trial's model afterwards"
        found.fault("conf.job_parameters.common.on_success", f"cannot go in a sweep, because {problem}")
    metric = highest or lowest
    if found.faults or metric is None:
        raise found.refuse("The sweep")
    return Search(
        kind=written["search"],
        axes=axes,
        trials=trials,
        seed=None if is_grid else written["seed"] or 0,
        metric=metric,
        maximize=highest is not None,
        goal=goal,
        **{key: written[key] for key in ("budget_seconds", "max_running", "max_failures")},
    )


def _grid_trials(written: Json, axes: tuple[Axis, ...], found: Findings) -> int:
    advice = 'set "search" to "random"'
    for key in ("trials", "seed"):
        if written[key] is not None:
            found.fault(f"sweep.{key}", f"a grid tries every point once; remove this, or {advice}")
    for axis in axes:
        if axis.kind != "list":
            found.fault(f"{ROOT}.{axis.path}", f"a grid needs a list of values; for a range, {advice}")
    if (size := sweep_space.grid_size(axes)) > MAX_TRIALS:
        found.fault(ROOT, f"the grid has {size:,} points, and the limit is {MAX_TRIALS:,}; list fewer, or {advice}")
    return size
