"""Reads what the DSL says about a component's retries and limits."""

import re
import warnings

from fedflow.spec.findings import Findings
from fedflow.spec.plan import Json, Policy
from fedflow.spec.validation import validate

KEYS = tuple(Policy.model_fields)
_MOST_CHOICES = 6
_WATCHED_RETRIES = 3  # for a component that is watched for a pattern or a stall, and names no number


def read_policy(body: Json, path: str, default: Policy, found: Findings) -> Policy:
    given = {key: body[key] for key in KEYS if body.get(key) is not None}
    watched = given.keys() & {"retry_on_log", "stall_seconds"}
    implied = {"retries": _WATCHED_RETRIES} if watched and "retries" not in default.model_fields_set else {}
    policy, problems = validate(Policy, {**default.model_dump(), **implied, **given})
    for problem in problems:
        found.fault(f"{path}.{problem.steps[0]}", problem.message)
    if policy and policy.retry_on_log and (fault := _pattern_fault(policy.retry_on_log)):
        found.fault(f"{path}.retry_on_log", fault)
    return policy or default


def _pattern_fault(pattern: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        return f"is not a regular expression: {error}"
    # Each choice can double the time of a search, even of an empty line, and here nothing could interrupt it.
    is_quick = "{" not in pattern and sum(map(pattern.count, "|?*+")) <= _MOST_CHOICES
    return "matches an empty line, so it would end every attempt" if is_quick and compiled.search("") else None
