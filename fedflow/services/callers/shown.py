"""What the caller may see of a task. A viewer gets figures about many rows, and nothing that can hold one's values."""

from dataclasses import replace

from fedflow.services.callers import people
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec.causes import Cause
from fedflow.spec.job import Job
from fedflow.spec.plan import Json
from fedflow.spec.results import ConfusionMatrix, Curve, Result, Scores, Weights


def cause(site: Site, job: Job, stored: Cause | None) -> Cause | None:
    """A viewer is told what a peer would be, because the details can quote a cell."""
    return tasks.explained(site, job, replace(stored, detail=None) if stored and not people.sees_rows() else stored)


def results(site: Site, task: tasks.Task) -> list[Result]:
    found = tasks.results(site, task)
    if people.sees_rows():
        return found
    return [result for result in found if _is_built_in(site, task) and _is_aggregate(result)]


def summary(site: Site, task: tasks.Task) -> Json:
    found = tasks.summary(site, task)
    is_aggregate = _is_built_in(site, task) and not site.modules[task.component.module].summary_has_cells
    return found if people.sees_rows() or is_aggregate else {}


def _is_built_in(site: Site, task: tasks.Task) -> bool:
    """A plug-in may report anything."""
    module = site.modules.get(task.component.module)
    return module is not None and module.built_in


def _is_aggregate(result: Result) -> bool:
    """A curve over thresholds steps at single rows' scores, and a grid may list a column's least and greatest cell."""
    if isinstance(result, Curve):
        return result.x_label == "epoch"
    return isinstance(result, Scores | Weights | ConfusionMatrix)
