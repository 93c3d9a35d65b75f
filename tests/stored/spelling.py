"""Types, defaults and signatures as lines of text that depend on no release of Python or of a library.

Whatever can be added to without harm, such as a choice, a field or a parameter, gets a line of its own.
"""

import enum
import inspect
import json
import types
from typing import Annotated, ForwardRef, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def is_model(kind):
    return inspect.isclass(kind) and issubclass(kind, BaseModel)


def parts(kind):
    """A type, and every type inside it."""
    yield kind
    if get_origin(kind) is not Literal:
        inner = kind if isinstance(kind, list) else get_args(kind)
        for part in inner[:1] if get_origin(kind) is Annotated else inner:
            yield from parts(part)


def spell(kind, name_of=lambda model: model.__name__):
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return spell(inner[0], name_of)
    if origin is Literal or isinstance(kind, enum.EnumType):
        return "choice"
    if origin in (Union, types.UnionType):
        return " | ".join(sorted({spell(part, name_of) for part in inner}, key=lambda text: (text == "None", text)))
    if isinstance(kind, list):
        return f"[{', '.join(spell(part, name_of) for part in kind)}]"
    if origin:
        return origin.__name__ + (spell(list(inner), name_of) if inner else "")
    if isinstance(kind, ForwardRef | str):
        return getattr(kind, "__forward_arg__", kind)
    if kind in (None, types.NoneType, Ellipsis):
        return "..." if kind is Ellipsis else "None"
    if is_model(kind):
        return name_of(kind)
    return kind.__name__


def value(given):
    return json.dumps(to_jsonable_python(given), sort_keys=True, ensure_ascii=False)


def typed(name, kind, rest="", **how):
    yield f"{name}: {spell(kind, **how)}{rest}"
    for part in parts(kind):
        if get_origin(part) is Literal or isinstance(part, enum.EnumType):
            yield from (f"{name} may be {value(choice)}" for choice in get_args(part) or part)


def default_of(field):
    """A function that makes a default may look at the machine, so only a class is called."""
    if field.is_required():
        return ", required"
    if field.default_factory and not inspect.isclass(field.default_factory):
        return " = computed"
    return f" = {value(field.get_default(call_default_factory=True))}"


def fields(prefix, model, *, defaults=True):
    for name, field in model.model_fields.items():
        yield from typed(prefix + (field.alias or name), field.annotation, default_of(field) if defaults else "")


def nested_fields(prefix, model, preset=None):
    """With the fields of each group under its name. `preset` is the default of the group itself."""
    for name, field in model.model_fields.items():
        path = prefix + (field.alias or name)
        default = getattr(preset, name) if preset else field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            rest, inner = "", default
        else:
            rest, inner = f" = {value(default)}" if preset else default_of(field), None
        yield from typed(path, field.annotation, rest, name_of=lambda _: "group")
        for group in filter(is_model, parts(field.annotation)):
            yield from nested_fields(f"{path}.", group, inner if isinstance(inner, group) else None)


def signature(name, function):
    found = inspect.signature(function)
    if not inspect.isclass(function):
        yield from typed(f"{name}()", found.return_annotation)
    for position, each in enumerate((p for p in found.parameters.values() if p.name != "self"), 1):
        if each.default is each.empty:
            rest = ", required"
        else:  # a dataclass stands in for a factory with an object of its own
            rest = " = empty" if repr(each.default) == "<factory>" else f" = {value(each.default)}"
        place = {each.KEYWORD_ONLY: "by name", each.POSITIONAL_ONLY: f"only at {position}"}
        yield from typed(f"{name}({each.name})", each.annotation, f"{rest}, {place.get(each.kind, f'at {position}')}")
