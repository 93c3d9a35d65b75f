"""Commands that show a site's modules, and start a new one."""

import json
import keyword
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from fedflow.cli import screen
from fedflow.cli.command import Group, Json, answer, connect
from fedflow.spec.errors import Conflict, Invalid, NotFound
from fedflow.spec.ids import MODULE_NAME, MODULE_NAME_RULE

_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


@click.group(cls=Group)
def module() -> None:
    """See the site's modules, or start your own."""


@module.command("list")
def list_modules() -> None:
    """List the site's modules, and the plug-ins that it could not load."""
    items, failures = _installed()
    rows = [(item["name"], item["version"], _origin(item), item["summary"]) for item in items]
    lines = [screen.table(("MODULE", "VERSION", "KIND", "SUMMARY"), rows), *map(_not_loaded, failures)]
    answer({"items": items, "total": len(items), "failures": failures}, "\n".join(lines))


@module.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a module's parameters, and what its messages reveal."""
    from fedflow.spec.findings import unknown

    items, failures = _installed()
    item = next((item for item in items if item["name"].lower() == name.lower()), None)
    if item is None:
        problem = unknown("module", name, [item["name"] for item in items])
        raise NotFound("\n".join([problem, *map(_not_loaded, failures)]))
    outputs = [screen.count(item["data_outputs"], "table"), *(["a model"] * item["gives_model"])]
    inputs = [*item["inputs"], *(["a model"] * item["takes_model"])]
    facts = {"Roles": item["roles"], "Inputs": inputs or ["none"], "Outputs": outputs}
    parameters = list(_parameters(item["parameters"], item["parameters"].get("$defs", {})))
    messages = [(m["kind"], m["sender"], m["receiver"], m["reveals"]) for m in item["messages"]]
    blocks = (
        f"{item['name']}, version {item['version']}, {_origin(item)}\n{item['summary']}",
        screen.columns((label, ", ".join(values)) for label, values in facts.items()),
        screen.table(("PARAMETER", "TYPE", "DEFAULT", "MEANING"), parameters),
        screen.table(("MESSAGE", "FROM", "TO", "REVEALS"), messages) if messages else "It sends no messages.",
    )
    answer(item, "\n\n".join(blocks))


@module.command()
@click.argument("name")
@click.option("--folder", type=click.Path(file_okay=False, path_type=Path), default=".", help="Where to write them.")
def new(name: str, folder: Path) -> None:
    """Write a plug-in to start from, and its test.

    NAME is what a DSL will call it, such as RowCount. No site is needed.
    """
    from importlib.util import find_spec

    from fedflow.components import catalog

    if not re.fullmatch(MODULE_NAME, name):
        raise Invalid(f"{name!r} cannot be used: {MODULE_NAME_RULE}.")
    if name.lower() in map(str.lower, catalog.installed()):
        raise Conflict(f"{name} is a built-in module. Choose another name.")
    stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    if not (folder / f"{stem}.py").exists() and (find_spec(stem) or _is_reserved(stem)):
        stem = f"plugin_{stem}"
    paths = {"plugin": folder / f"{stem}.py", "test": folder / f"test_{stem}.py"}
    for path in paths.values():
        if path.exists():
            raise Conflict(f"{path} exists already. Choose another name or folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for kind, path in paths.items():
        template = Template((files("fedflow.cli") / "starter" / f"{kind}.txt").read_text())
        path.write_text(template.substitute(name=name, stem=stem))
    advice = (
        f"To use it, set plugin_folder = {json.dumps(str(folder.resolve()))} in fedflow.toml and restart the server."
    )
    text = f"Wrote {paths['plugin']} and {paths['test']}, which pytest runs.\n{advice}"
    answer({"module": name, "paths": [str(path.resolve()) for path in paths.values()]}, text)


def _is_reserved(stem: str) -> bool:
    """By Python or by pytest."""
    return keyword.iskeyword(stem) or stem == "conftest" or stem.startswith("test_")


def _installed() -> tuple[list[Json], list[Json]]:
    site = connect()
    return list(site.items("modules")), site.get("modules", limit=1)["failures"]


def _origin(item: Json) -> str:
    return "built-in" if item["built_in"] else "plug-in"


def _not_loaded(failure: Json) -> str:
    return f"Not loaded: {failure['plugin']}: {failure['problem']}"


def _parameters(schema: Json, definitions: Json, prefix: str = "") -> Iterator[tuple[str, str, str, str]]:
    """A dot stands for nesting. A group is not opened again inside itself."""
    for name, field in schema.get("properties", {}).items():
        references = [choice.get("$ref", "").rpartition("/")[2] for choice in field.get("anyOf", [field])]
        groups = [key for key in references if "properties" in definitions.get(key, {})]
        default = json.dumps(field["default"], ensure_ascii=False) if "default" in field and not groups else ""
        needed = name in schema.get("required", ())
        yield prefix + name, _type(field, definitions), "required" if needed else default, field.get("description", "")
        for key in groups:
            yield from _parameters(definitions[key], definitions | {key: {"type": "object"}}, f"{prefix}{name}.")


def _type(field: Json, definitions: Json) -> str:
    field = definitions.get(field.get("$ref", "").rpartition("/")[2], field)
    if "anyOf" in field:
        return " | ".join(dict.fromkeys(_type(choice, definitions) for choice in field["anyOf"]))
    if "enum" in field or "const" in field:
        return " | ".join(map(json.dumps, field.get("enum") or [field["const"]]))
    bounds = (f"{sign} {field[key]}" for key, sign in _BOUNDS.items() if key in field)
    return " ".join([str(field.get("type", "any")), *bounds])
