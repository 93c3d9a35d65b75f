"""Every public name, read from the code."""

import ast
import inspect
import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import get_args
from unittest import mock

import click
from prometheus_client.parser import text_string_to_metric_families

import fedflow
from fedflow import cli, module
from fedflow.api import face, views
from fedflow.api.routing import Download
from fedflow.compat import face as fate
from fedflow.components import catalog
from fedflow.federation import rotation
from fedflow.home import Home
from fedflow.plugins.discovery import ENTRY_POINTS
from fedflow.services.disclosure import audit_proof, reads
from fedflow.services.operation import metrics
from fedflow.services.site import Site
from fedflow.spec import causes, job_parameters, link_faults, plan
from fedflow.spec.activity import Activity, Spread
from fedflow.spec.health import Health, LinkHealth, Load
from fedflow.spec.states import State
from fedflow.store.settings import Settings
from tests.stored.spelling import fields, is_model, nested_fields, parts, signature, typed, value

# What only the site calls or sets, on classes that users also see.
INTERNAL = {
    *("Context()", "Job()", "Scan()", "Message.is_among", "Module.allows", "Module.matches_ids", "Module.reads_table"),
    *("Module.scores", "Module(built_in)", "Module(has_variants)", "Module(variant_of)"),
    *("Parameters.named_columns", "Parameters.quorum", "Parameters.source_table"),
}


def lines():
    kinds = (commands, routes, settings, python, modules, job_keys, monitored, codes)
    return {line for kind in kinds for line in kind()}


def commands(command=cli.root, path="command fedflow"):
    yield path
    for position, each in enumerate((p for p in command.params if isinstance(p, click.Argument)), 1):
        yield from _parameter(f"{path} <{position}>", each)
    for each in command.params:
        if isinstance(each, click.Option) and (command is cli.root or each.name not in ("home", "json")):
            for flag in (*each.opts, *each.secondary_opts):
                yield from _parameter(f"{path} {flag}", each)
    yield from (f"{path} --json adds {key}" for key in _printed_keys(command.callback, set()))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def _parameter(name, each):
    kinds = {click.Choice: "choice", click.Path: "path", click.File: "path", click.types.IntParamType: "int"}
    kinds |= {click.types.FloatParamType: "float", click.types.BoolParamType: "bool", object: "text"}
    kind = "flag" if getattr(each, "is_flag", False) else next(v for k, v in kinds.items() if isinstance(each.type, k))
    plain = kind != "flag" and isinstance(each.default, int | float | str | Path)
    rest = ", required" if each.required else f" = {value(each.default)}" if plain else ""
    yield f"{name}: {kind}{'...' if each.multiple or each.nargs < 0 else ''}{rest}"
    yield from (f"{name} may be {value(choice)}" for choice in getattr(each.type, "choices", ()))


def _printed_keys(function, seen):
    """The keys that a command, or a function that it calls, writes out itself. The rest are the API's."""
    function = inspect.unwrap(function)
    seen.add(function)
    for call in (node for node in ast.walk(ast.parse(inspect.getsource(function))) if isinstance(node, ast.Call)):
        first, *others = (name := ast.unparse(call.func)).split(".")
        called = getattr(function.__globals__.get(first), others[0], None) if others else function.__globals__.get(name)
        if name in ("answer", "screen.dump"):
            shown = (node for node in (call.args[0], *ast.iter_child_nodes(call.args[0])) if isinstance(node, ast.Dict))
            yield from (key.value for node in shown for key in node.keys if isinstance(key, ast.Constant))
        elif inspect.isfunction(called) and called.__module__.startswith("fedflow.cli.") and called not in seen:
            yield from _printed_keys(called, seen)


def routes():
    requests, replies = set(), {views.Failure}
    for route in face.ROUTES:
        name = f"route {route.method} {route.path}"
        yield f"{name}: {route.name}, for {'anyone' if route.public else route.needs}"
        yield from (f"{name} answers {answer}" for answer in (*route.statuses, *route.media_types))
        yield from fields(f"{name} query ", route.query)
        if route.headers:
            yield from fields(f"{name} header ", route.headers)
        if route.body or route.raw_body:
            yield from typed(f"{name} body", route.body or bytes)
            requests.add(route.body)
        if route.reply is not Download:
            yield from typed(f"{name} reply", route.reply)
            replies.add(route.reply)
    for kind, models in (("body", requests), ("reply", replies)):
        for model in _reached(models):
            yield from fields(f"{kind} {model.__name__}.", model, defaults=kind == "body")
    yield from (f"fate {method} {fate.PREFIX}{path}: for {role}" for (method, path), (role, _) in fate.ROUTES.items())


def _reached(kinds, found=None):
    found = set() if found is None else found
    for model in (part for kind in kinds for part in parts(kind) if is_model(part)):
        if model not in found:
            found.add(model)
            _reached([field.annotation for field in model.model_fields.values()], found)
    return found


def settings():
    yield from fields("setting ", Settings)
    yield from (f"variable {name}" for name in _in_source(r'environ\.get\("(FEDFLOW_\w+)"', "cli", "client"))


def python():
    """The exported names, and the classes that their functions take or give without a name to import them by."""
    yield f"python entry point {ENTRY_POINTS}"
    exported = {f"{top.__name__}.{name}": getattr(top, name) for top in (fedflow, module) for name in top.__all__}
    run = inspect.signature(module.run_in_memory).return_annotation
    given = (*run.__annotations__.values(), inspect.signature(module.Context.read_consulted).return_annotation)
    unnamed = {run, *(part for kind in given for part in parts(kind) if part.__module__.startswith("fedflow.runtime"))}
    for name, thing in (exported | {f"(unnamed) {kind.__name__}": kind for kind in unnamed}).items():
        found = _members(name, thing) if inspect.isclass(thing) else signature(name, thing)
        hidden = tuple(name.removesuffix(thing.__name__) + internal for internal in INTERNAL)
        yield from (f"python {line}" for line in found if not line.startswith(hidden))


def _members(name, kind):
    own = [each for each in kind.__mro__ if each.__module__.startswith("fedflow.")]
    yield name
    yield from (
        f"{name} is a {each.__name__}" for each in own[1:] if each.__name__ in (*fedflow.__all__, *module.__all__)
    )
    if is_model(kind):
        yield from fields(f"{name}.", kind)
    elif f"{kind.__name__}()" not in INTERNAL and not (issubclass(kind, Exception) and "__init__" not in vars(kind)):
        yield from signature(name, kind)
    if "__init__" in vars(kind) and not hasattr(kind, "__dataclass_fields__"):
        yield from (f"{name}.{found}" for found in re.findall(r"self\.([a-z]\w*) =", inspect.getsource(kind.__init__)))
    for member, thing in vars(kind).items():
        if isinstance(thing, property) and member[0] != "_":
            yield from typed(f"{name}.{member}", inspect.signature(thing.fget).return_annotation)
        elif inspect.isfunction(thing) and member in ("__len__", "__enter__"):
            yield f"{name}.{member}"
        elif inspect.isfunction(thing) and member[0] != "_" and not (is_model(kind) and member.startswith("model_")):
            yield from signature(f"{name}.{member}", thing)


def modules():
    for each in catalog.installed().values():
        name = f"module {each.name}"
        yield from nested_fields(f"{name} parameter ", each.parameters)
        facts = {"role": each.roles, "input": each.inputs, "metric": each.metrics}
        facts |= {"message": [message.kind for message in each.messages], "output": range(each.data_outputs)}
        facts |= {"takes": ["a model"] * each.takes_model, "gives": ["a model"] * each.gives_model}
        yield from (f"{name} {fact} {item}" for fact, items in facts.items() for item in items)


def job_keys():
    yield from (f"conf job_parameters {name}" for name in job_parameters.HONOURED)
    yield f"conf job_parameters timeout = {plan.DEFAULT_TIMEOUT}"
    source = Path(job_parameters.__file__).with_name("on_success.py").read_text()
    blocks = re.findall(r"found\.block\(.*, (\(.*\))\)", source)
    yield from (f"conf job_parameters on_success has {key}" for block in blocks for key in ast.literal_eval(block))
    yield from fields("dsl component ", plan.Policy)
    yield from (f"dsl component {key}" for key in _in_source(r'"output", "(\w+)", \*policies', "spec"))


def monitored():
    """From a scrape of a site that has one of everything."""
    once, spread = {State.SUCCESS: 1}, Spread.over(1)
    activity = Activity(ticks=spread, waits=spread, jobs=once, attempts=once, sent={}, received={})
    health = Health(load=Load(slots=1, free=1), links={1: LinkHealth(up=True, latency_ms=1)}, activity=activity)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Site, "health", return_value=health):
        site = Site.open(Home.at(folder))
        with closing(site.db):
            text = metrics.exposition(site, {200: 1}).decode()
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            yield f"metric {sample.name}{{{', '.join(sorted(sample.labels))}}}: {family.type}"


def codes():
    errors = _in_source(r'code, status, exit_code = "(\w+)", (\d+), (\d+)')
    yield from (f"error {code}: HTTP {status}, exit {exit_code}" for code, status, exit_code in errors)
    yield from (f"cause {code}" for code in causes.SENTENCES)
    yield from (f"link fault {code}" for code in link_faults.SENTENCES)
    yield from (f"event schedule.{state}" for state in _in_source(r'if firing\.outcome == "(\w+)"', "store"))
    yield from (f"event attempt.{state}" for state in State)
    yield from (f"event job.{state}" for state in State if state is not State.SKIPPED)
    yield from (f"event job.{state}" for state in _in_source(r'(?:REMOVED = |"state": )"(\w+)"', "store"))
    actions = _in_source(r'audit\.record\(\s*[\w.]+,\s*"([\w.]+)"') + _in_source(r'"(job\.\w+)"', "store")
    actions += [rotation.ACTION, audit_proof.CHECKPOINT, *(f"data.{kind}" for kind in get_args(reads.Kind))]
    yield from (f"audit action {name}" for name in actions)


def _in_source(pattern, *packages):
    """For names that no table lists. A pattern that stops matching shows as names that are gone."""
    top = Path(fedflow.__file__).parent
    folders = [top / package for package in packages] or [path.parent for path in top.glob("*/__init__.py")]
    files = (path for folder in folders if folder.name != "board" for path in folder.rglob("*.py"))
    return [found for path in files for found in re.findall(pattern, path.read_text())]
