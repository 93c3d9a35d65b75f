"""Metrics, and comparisons on them, as users write them: `evaluation.validate.auc >= 0.9`. Never code."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from fedflow.spec.findings import Findings, show, unknown
from fedflow.spec.ids import NAME
from fedflow.spec.job import Job
from fedflow.spec.module import Module
from fedflow.spec.plan import Condition, Metric, Plan
from fedflow.spec.states import State

SPLITS = ("train", "validate", "predict")
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_COMPARISON = re.compile(r"\s*([^\s<>=!]+)\s*(<=|>=|==|!=|<|>)\s*([-+.0-9eE]+)\s*")
_Parsed = TypeVar("_Parsed", Metric, Condition)


class Unmeasured(LookupError):
    """The job has no one value for a metric. The message says why."""


def parse_metric(text: object, modules: Mapping[str, Module | None]) -> Metric:
    """`modules` are those of the job's components, by component. Raises ValueError with the cause."""
    words = text.split(".") if isinstance(text, str) else []
    if len(words) < 2 or not all(re.fullmatch(NAME, word) for word in words):
        raise ValueError(f'a metric looks like "evaluation.auc" or "evaluation.validate.auc", not {show(text)}')
    component, *qualifiers, name = words
    if component not in modules:
        raise ValueError(unknown("component", component, modules))
    if (module := modules[component]) and name not in module.metrics:
        raise ValueError(unknown(f"{module.name} metric", name, module.metrics))
    for word in qualifiers:
        if word not in (*SPLITS, *modules):
            raise ValueError(unknown("split or scored component", word, (*SPLITS, *modules)))
    return Metric(component=component, qualifiers=tuple(qualifiers), name=name)


def parse_condition(text: object, modules: Mapping[str, Module | None]) -> Condition:
    match = _COMPARISON.fullmatch(text) if isinstance(text, str) and len(text) < 1000 else None
    try:
        value = float(match[3]) if match else math.nan
    except ValueError:
        value = math.nan
    if match is None or not math.isfinite(value):
        raise ValueError(f'must compare a metric with a number, as in "evaluation.auc >= 0.9", not {show(text)}')
    return Condition.model_validate({"metric": parse_metric(match[1], modules), "operator": match[2], "value": value})


def read_measured(
    parse: Callable[[object, Mapping[str, Module]], _Parsed],
    text: object,
    path: str,
    plan: Plan,
    modules: Mapping[str, Module],
    local_party: int | None,
    found: Findings,
) -> _Parsed | None:
    """An optional metric or condition about a planned job, which its coordinator must be able to measure."""
    if text is None:
        return None
    try:
        parsed = parse(text, {component.name: modules[component.module] for component in plan.components})
    except ValueError as error:
        found.fault(path, str(error))
        return None
    if problem := why_unreadable(parsed.metric if isinstance(parsed, Condition) else parsed, plan, local_party):
        found.fault(path, problem)
    return parsed


def why_unreadable(metric: Metric, plan: Plan, local_party: int | None) -> str | None:
    """Results stay at the site that made them, so the coordinator can read only its own members'."""
    component = plan.component(metric.component)
    if component is None or any(local_party in (None, member.party) for member in component.runners):
        return None
    return f"{metric.component} has no task at this site, so its results cannot be read here"


def measure(job: Job, metric: Metric) -> float:
    """From the initiator's task or, if it has none, from the first that this site ran."""
    component = job.plan.component(metric.component)
    members = sorted(component.runners if component else (), key=lambda member: member != job.plan.initiator)
    attempt = next((job.latest(metric.component, member) for member in members if job.hosts(member.party)), None)
    if attempt is None or attempt.state is not State.SUCCESS:
        raise Unmeasured(f"{metric} has no value, because {metric.component} has not run at this site")
    named = {(*filter(None, s.subject.split(".")), s.split): s.value for s in attempt.scores if s.name == metric.name}
    fitting = [value for words, value in named.items() if set(metric.qualifiers) <= set(words)]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(".".join([metric.component, *words, metric.name]) for words in named)
    problem = f"{metric} fits {len(fitting)} results" if fitting else f"{metric.component} did not report {metric}"
    raise Unmeasured(f"{problem}; choose from {choices}" if choices else problem)


def holds(job: Job, condition: Condition) -> bool:
    return bool(_OPERATORS[condition.operator](measure(job, condition.metric), condition.value))
