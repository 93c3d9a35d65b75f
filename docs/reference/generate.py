"""Write the reference pages and the sample settings from the code. Run it with bin/reference."""

import argparse
import inspect
import json
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from fedflow.cli import root
from fedflow.cli.command import INTERRUPTED
from fedflow.cli.jobs import STILL_GOING
from fedflow.components import catalog
from fedflow.spec.errors import FedflowError
from fedflow.spec.module import Module
from fedflow.store.settings import Settings, as_toml

TOP = Path(__file__).resolve().parents[2]
NOTICE = "bin/reference writes this file from the code."
PRECEDENCE = (
    "A site reads `fedflow.toml` in its home when it starts. A variable named after a setting, such as "
    "`FEDFLOW_SLOTS`, overrides the file, and an option of `fedflow server` overrides both."
)
ADVICE = "Copy the lines that you need, without their first #. Each value is the default, unless called an example."
# For the settings that have no fixed default.
EXAMPLES = {
    "party_id": 9999,
    "public_url": "https://fedflow.example.org",
    "tls_certificate": "/etc/fedflow/chain.pem",
    "tls_key": "/etc/fedflow/key.pem",
    "peer_port": 9381,
    "peer_address": "fedflow.example.org:9381",
    "database_url": "mysql://fedflow:PASSWORD@127.0.0.1:3306/fedflow",
    "slots": 4,
    "max_task_memory_mb": 8192,
    "ray_address": "ray-head.example.org:6379",
    "ray_token_file": "/etc/fedflow/ray.token",
    "ray_borrowed_cores": 64,
    "max_task_gpus": 1,
    "worker_address": "fedflow.cluster.example.org:9382",
    "worker_python": "/opt/fedflow/bin/python",
    "slurm_partition": "compute",
    "slurm_account": "research",
    "slurm_qos": "normal",
    "slurm_minutes": 240,
    "plugin_folder": "/etc/fedflow/plugins",
    "max_peer_slots": 2,
    "peer_proxy": "http://proxy.example.org:3128",
    "webhook_urls": ["https://hooks.example.org/fedflow"],
    "download_folder": "/srv/fedflow-downloads",
    "keep_logs_days": 90,
    "keep_intermediate_days": 30,
    "keep_replaced_days": 30,
    "disk_budget_gb": 200,
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def page(title: str, *blocks: str) -> str:
    return "\n\n".join([f"# {title}", f"<!-- {NOTICE} -->", *blocks]) + "\n"


def cli_page() -> str:
    context = click.Context(root, info_name="fedflow")
    errors: dict[int, list[str]] = {}
    import_module("fedflow.server.app")  # which brings every kind of error
    for kind in sorted(FedflowError.__subclasses__(), key=lambda kind: kind.status):
        errors.setdefault(kind.exit_code, []).append(f"`{kind.code}`")
    exits = {code: f"Error codes: {', '.join(names)}." for code, names in errors.items()} | {
        0: "Success.",
        FedflowError.exit_code: "The awaited job did not succeed, or an error not named below.",
        STILL_GOING: "`wait --timeout` ran out, and the job goes on.",
        INTERRUPTED: "Interrupted. A job that was awaited goes on.",
    }
    return page(
        "Commands",
        inspect.cleandoc(root.help or ""),
        "These options go before or after a command's name:",
        options(context, root.params),
        'With `--json`, an error is printed as `{"error": {"code", "message", "faults": [{"path", "message"}]}}`, '
        "and progress and notes go to standard error.",
        table(("Exit code", "Meaning"), ((str(code), exits[code]) for code in sorted(exits))),
        *commands(root, context),
    )


def commands(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name, command in group.commands.items():
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from commands(command, context)
            continue
        yield f"## {context.command_path}"
        yield f"```\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
        yield inspect.cleandoc(command.help or "")
        if own := [p for p in command.params if isinstance(p, click.Option) and p.name not in ("home", "json")]:
            yield options(context, own)


def options(context: click.Context, parameters: Iterable[click.Parameter]) -> str:
    rows = []
    for option in parameters:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            default = f" By default {option.default}." if option.show_default else ""
            rows.append((f"`{record[0]}`", f"{option.help}{' Required.' if option.required else ''}{default}"))
    return table(("Option", "Meaning"), rows)


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default_factory else f"`{json.dumps(field.default)}`"


def settings_page() -> str:
    fields = Settings.model_fields.items()
    rows = ((f"`{name}`", "" if f.default is None else default(f), f.description or "") for name, f in fields)
    sample = "[conf/fedflow.toml](../../conf/fedflow.toml) is a copy to start from."
    return page("Settings", PRECEDENCE, sample, table(("Setting", "Default", "Meaning"), rows))


def settings_file() -> str:
    def comment(text: str) -> str:
        return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")

    blocks = [comment(PRECEDENCE), comment(ADVICE), comment(NOTICE)]
    for name, field in Settings.model_fields.items():
        fixed = field.default is not None and not field.default_factory
        value = as_toml(field.default if fixed else EXAMPLES[name])
        blocks.append(f"{comment(field.description or '')}\n#{name} = {value}{'' if fixed else '  # an example'}")
    return "\n\n".join(blocks) + "\n"


def modules_page() -> str:
    modules = sorted(catalog.installed().values(), key=lambda module: module.name)
    return page(
        "Modules",
        ", ".join(f"[{module.name}](#{module.name.lower()})" for module in modules),
        'A dot in a parameter\'s name stands for nesting: `table.name` is written `{"table": {"name": ...}}`. '
        "Every module also takes `need_run`, which is true by default.",
        *(block for module in modules for block in module_section(module)),
    )


def module_section(module: Module) -> Iterator[str]:
    inputs = [*(f"`{name}`" for name in module.inputs), *(["a model"] if module.takes_model else [])]
    outputs = [*(["a table"] * module.data_outputs), *(["a model"] if module.gives_model else [])]
    yield f"## {module.name}"
    yield module.summary
    facts = {
        "Roles": module.roles,
        "Inputs": inputs or ["none"],
        "Outputs": outputs or ["none"],
        "Equal on all members": [f"`{name}`" for name in module.agreed],
    }
    yield "\n".join(f"- {label}: {', '.join(values)}" for label, values in facts.items() if values)
    yield table(("Parameter", "Default", "Meaning"), parameters(module.parameters))
    routes: dict[tuple[str, str], list[str]] = {}
    for message in module.messages:
        routes.setdefault((message.kind, message.reveals), []).append(f"{message.sender} to {message.receiver}")
    rows = [(f"`{kind}`", ", ".join(ways), reveals) for (kind, reveals), ways in routes.items()]
    yield table(("Message", "Route", "What the receiver can learn"), rows) if rows else "It sends no messages."


def parameters(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str, str]]:
    for name, field in model.model_fields.items():
        if name == "need_run":
            continue
        kinds = list(leaves(field.annotation))
        groups = [kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, BaseModel)]
        choices = [f"`{value}`" for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
        meaning = (field.description or "") + (f" Values: {', '.join(choices)}." if choices else "")
        yield f"`{prefix}{name}`", "" if groups else default(field), meaning
        for group in groups:
            yield from parameters(group, f"{prefix}{name}.")


def leaves(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (None, Literal):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from leaves(argument)


def main() -> None:
    parser = argparse.ArgumentParser("bin/reference", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only name the files that are stale")
    check = parser.parse_args().check
    texts = {
        "docs/reference/cli.md": cli_page(),
        "docs/reference/settings.md": settings_page(),
        "docs/reference/modules.md": modules_page(),
        "conf/fedflow.toml": settings_file(),
    }
    stale = [name for name, text in texts.items() if not (TOP / name).exists() or (TOP / name).read_text() != text]
    if check and stale:
        sys.exit(f"Stale: {', '.join(stale)}. Run bin/reference.")
    for name in stale:
        (TOP / name).write_text(texts[name])


if __name__ == "__main__":
    main()
