"""Checks values against a module's parameter model, and turns pydantic's errors into plain problems."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, ValidationError

from fedflow.spec.findings import show, unknown
from fedflow.spec.limits import MAX_FAULTS
from fedflow.spec.module import Module, Parameters
from fedflow.spec.plan import Json, Part

Model = TypeVar("Model", bound=BaseModel)
Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    steps: Steps  # keys and indexes, from the component's parameters down
    message: str
    kind: Literal["unknown", "missing", "wrong"]


def validate(model: type[Model], values: Json) -> tuple[Model | None, list[Problem]]:
    try:
        return model.model_validate(values), []
    except ValidationError as error:
        details = error.errors(include_url=False)[:MAX_FAULTS]
    problems = []
    wrong: dict[Steps, list[str]] = {}  # a union reports once for each of its choices
    for detail in details:
        location, kind = detail["loc"], detail["type"]
        if kind == "extra_forbidden":
            message = unknown("parameter", str(location[-1]), names_at(model, location[:-1]))
            problems.append(Problem(follow(values, location, skip=True)[0], message, "unknown"))
        elif kind == "missing" and location:
            steps = (*follow(values, location[:-1], skip=True)[0], location[-1])
            problems.append(Problem(steps, "is required", "missing"))
        else:
            message = detail["msg"].removeprefix("Value error, ")
            if kind in ("model_type", "dict_type"):
                message = "Input should be an object"
            elif kind == "tuple_type":
                message = "Input should be a valid list"
            wrong.setdefault(follow(values, location, skip=True)[0], []).append(message)
    for steps, messages in wrong.items():
        plain = [m.removeprefix("Input should be ") for m in messages if m.startswith("Input should be ")]
        sentences = [m for m in messages if not m.startswith("Input should be ")]
        if plain:
            sentences.append(f"must be {', or '.join(dict.fromkeys(plain))}, not {show(follow(values, steps)[1])}")
        problems.append(Problem(steps, "; ".join(dict.fromkeys(sentences)), "wrong"))
    return None, problems


def parsed(module: Module | None, part: Part | None) -> Parameters | None:
    """None if this site lacks the module or the part's parameters, or if its release of the module refuses them."""
    return validate(module.parameters, part.parameters)[0] if module and part and part.parameters is not None else None


def follow(value: Any, steps: Steps, *, skip: bool = False) -> tuple[Steps, Any]:
    """The steps that exist in `value`, and what they lead to. `skip` passes over pydantic's labels of choices."""
    taken: list[str | int] = []
    for step in steps:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            taken.append(step)
            value = value[step]
        elif not skip:
            break
    return tuple(taken), value


def names_at(model: type[BaseModel], location: Steps) -> list[str]:
    fields = _fields(model)
    for step in location:
        if step in fields:
            fields = _fields(fields[str(step)])
    return list(fields)


def _fields(annotation: Any) -> dict[str, Any]:
    """The fields of every model that an annotation mentions, by the names that a conf uses."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return dict(_spellings(annotation))
    return {name: field for argument in get_args(annotation) for name, field in _fields(argument).items()}


def _spellings(model: type[BaseModel]) -> Iterator[tuple[str, Any]]:
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        for spelling in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            if isinstance(spelling, str):
                yield spelling, field.annotation
