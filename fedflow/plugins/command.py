"""Turn a TOML file that declares a command into a module.

Only the operator's file decides which arguments there are. A job's parameter fills one argument, or the value in a
`name=value` one, and is refused at submit if the command could take it for an option or a path.
"""

import re
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    create_model,
    model_validator,
)

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import unknown
from fedflow.spec.limits import MAX_OUTPUTS
from fedflow.spec.members import Role
from fedflow.spec.module import Module, Parameters

_Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
_TYPES = {"text": str, "integer": int, "number": float, "boolean": bool}
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_PARAMETER_ARGUMENT = re.compile(r"([\w.-]+=)?\{parameters\.\w+\}")
_PLAIN_TEXT = re.compile(r"(\w[\w .,-]{0,199})?")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class _Parameter(_Table):
    type: Literal["text", "integer", "number", "boolean"]
    description: str | None = None
    default: str | int | float | bool | None = None  # None: a job must give it
    choices: tuple[str, ...] = ()
    minimum: int | float | None = None
    maximum: int | float | None = None

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        if self.choices and self.type != "text":
            raise ValueError("only text has choices")
        if (self.minimum, self.maximum) != (None, None) and self.type not in ("integer", "number"):
            raise ValueError("only an integer or a number has a minimum or a maximum")
        return self


class Command(_Table):
    name: str
    summary: str
    version: int = 1
    command: tuple[str, ...] = Field(min_length=1)
    roles: tuple[Role, ...] = ("guest", "host")
    inputs: tuple[_Name, ...] = ()
    outputs: tuple[_Name, ...] = Field((), max_length=MAX_OUTPUTS)
    format: Literal["csv", "parquet"] = "csv"
    parameters: dict[_Name, _Parameter] = {}

    def arguments(self, folder: Path, values: Mapping[str, str]) -> list[str]:
        """Filled in one pass, so that braces in a value stay as they are."""
        known = {**values, **_fixed(folder)}
        return [_fill(argument, known) for argument in self.command]


def read_command(path: Path) -> Module:
    try:
        command = Command.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise Invalid("; ".join(faults).replace("Value error, ", "")) from None
    _check_arguments(command, path.parent)
    fields: dict[str, Any] = {name: _field(command, name) for name in command.parameters}
    return Module(
        name=command.name,
        summary=command.summary,
        version=command.version,
        parameters=create_model("CommandParameters", __base__=Parameters, **fields),
        roles=dict.fromkeys(command.roles, partial(_run, command, path.parent)),
        inputs=command.inputs,
        needs_input=bool(command.inputs),
        data_outputs=len(command.outputs),
        members_may_skip=True,
    )


def _run(command: Command, folder: Path, context: Any, parameters: Parameters) -> None:
    from fedflow.plugins.command_task import run  # only a task needs Arrow

    run(command, folder, context, parameters)


def _fixed(folder: Path) -> dict[str, str]:
    return {"folder": str(folder), "python": sys.executable}


def _fill(argument: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: found[0][0] if found[1] is None else values[found[1]], argument)


def _placeholders(*arguments: str) -> Iterator[str]:
    return (found[1] for text in arguments for found in _PLACEHOLDER.finditer(text) if found[1] is not None)


def _check_arguments(command: Command, folder: Path) -> None:
    files = [*(f"inputs.{name}" for name in command.inputs), *(f"outputs.{name}" for name in command.outputs)]
    values = [f"parameters.{name}" for name in command.parameters]
    known = [*_fixed(folder), "parameters", "role", "party_id", *files, *values]
    for argument in command.command:
        for name in _placeholders(argument):
            if name not in known:
                raise Invalid(f"command: {unknown('placeholder', name, known)}")
            if name in values and not _PARAMETER_ARGUMENT.fullmatch(argument):
                raise Invalid(f"command: {{{name}}} must be a whole argument, or follow a name and =")
    used = set(_placeholders(*command.command))
    for name in (*files, *(() if "parameters" in used else values)):
        if name not in used:
            raise Invalid(f"command: no argument has {{{name}}}, so the command would never get it")
    if len(set(files)) < len(files):
        raise Invalid("an input or an output is listed twice")
    if not set(_placeholders(command.command[0])) <= set(_fixed(folder)):
        raise Invalid("command: the program must not depend on the job")
    program = _fill(command.command[0], _fixed(folder))
    if ("/" in program and not program.startswith("/")) or shutil.which(program) is None:
        raise Invalid(f"command: {program} is no executable file; give a name on PATH, or start with / or {{folder}}")


def _field(command: Command, name: str) -> tuple[Any, Any]:
    if name in Parameters.model_fields or hasattr(Parameters, name) or name.startswith("model_"):
        raise Invalid(f"parameters.{name}: that name is reserved")
    declared, placeholder = command.parameters[name], f"{{parameters.{name}}}"
    kind: Any = _TYPES[declared.type]
    if declared.choices:
        kind = Literal[declared.choices]
    elif declared.type == "text" and f"parameters.{name}" in _placeholders(*command.command):
        kind = Annotated[str, AfterValidator(_plain)]
    elif declared.type in ("integer", "number"):
        kind = Annotated[kind, Field(ge=declared.minimum, le=declared.maximum)]
        if placeholder in command.command:
            kind = Annotated[kind, AfterValidator(_unsigned)]
    try:
        default = ... if declared.default is None else TypeAdapter(kind).validate_python(declared.default, strict=True)
    except ValidationError as error:
        raise Invalid(f"parameters.{name}.default: {error.errors()[0]['msg']}") from None
    return kind, Field(default, description=declared.description)


def _plain(text: str) -> str:
    if not _PLAIN_TEXT.fullmatch(text):
        raise ValueError(
            "is a command's argument, so it has at most 200 letters, digits, spaces and _ . , - "
            "and starts with a letter, a digit or _"
        )
    return text


def _unsigned(number: float) -> float:
    if str(number).startswith("-"):
        raise ValueError("is a command's argument, so it cannot be negative, which would look like an option")
    return number
