"""Find a site's plug-ins. One that cannot be used is left out and reported, and the rest still work."""

import logging
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from fedflow.components import catalog
from fedflow.plugins.command import read_command
from fedflow.spec.causes import printable
from fedflow.spec.errors import Invalid
from fedflow.spec.ids import MODULE_NAME, MODULE_NAME_RULE
from fedflow.spec.members import ROLES
from fedflow.spec.module import Message, Module, Parameters

log = logging.getLogger(__name__)
SLOW_SECONDS = 10.0
ENTRY_POINTS = "fedflow.modules"
_IGNORED = re.compile(r"[_.]|test_|conftest\.py|pyproject\.toml")
# Any other file may be a command's script, which importing would run.
_DECLARES = re.compile(rb"^\s*(MODULES?\s*[:=]|from .* import .*\bMODULES?\b)", re.MULTILINE)
_Source = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Failure:
    plugin: str  # a name in the folder, or an entry point and its package
    problem: str
    module: str | None = None  # the name that it declares, if that is known

    def __str__(self) -> str:
        return f"the plug-in {self.plugin} is not loaded: {self.problem}"


@dataclass(frozen=True)
class Installed:
    modules: Mapping[str, Module]  # the built-in ones too
    failures: tuple[Failure, ...]


@cache
def discover(folder: str | None) -> Installed:
    """Python imports a file once, so a process keeps what it first found."""
    found: list[tuple[str, Module]] = []
    failures = []
    for plugin, load in (*_in_packages(), *(_in_folder(Path(folder)) if folder else ())):
        try:
            # Standard output may be carrying JSON, or the fork server's word.
            with redirect_stdout(sys.stderr), _named_if_slow(plugin):
                found += [(plugin, module) for module in _declarations(load())]
        except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever a plug-in raises is its own fault
            failures.append(Failure(printable(plugin), printable(_explain(error, folder))[:500]))
    modules = dict(catalog.installed())
    claims = [*(("a built-in module", module) for module in modules.values()), *found]
    for plugin, module in found:
        # Consent goes by name, so neither of two plug-ins may have it.
        rivals = [by for by, other in claims if other is not module and other.name.lower() == module.name.lower()]
        if rivals:
            failures.append(Failure(plugin, f"its name {module.name} is also that of {rivals[0]}", module.name))
        else:
            modules[module.name] = module
    return Installed(modules, tuple(failures))


@contextmanager
def _named_if_slow(plugin: str) -> Iterator[None]:
    """An import cannot be given up safely, but whoever waits for it can be told why."""
    message = "Still importing the plug-in %s after %g s. Move its slow work into its functions, or remove it"
    timer = threading.Timer(SLOW_SECONDS, log.warning, [message, printable(plugin), SLOW_SECONDS])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # the caller may fork next


def _in_packages() -> Iterator[_Source]:
    for point in entry_points(group=ENTRY_POINTS):
        yield f"{point.name} (package {point.dist.name if point.dist else 'unknown'})", point.load


def _in_folder(folder: Path) -> Iterator[_Source]:
    try:
        paths = sorted(path for path in folder.iterdir() if not _IGNORED.match(path.name))
    except OSError as error:
        yield f"folder {folder}", partial(_refuse, f"{error.strerror}; see the setting plugin_folder")
        return
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that no file here takes the place of a library
    invalidate_caches()
    for path in paths:
        yield path.name, partial(read_command if path.suffix == ".toml" else _import, path)


def _refuse(problem: str) -> None:
    raise Invalid(problem)


def _import(path: Path) -> object:
    source = path / "__init__.py" if path.is_dir() else path
    if source.suffix != ".py" or not source.is_file() or not _DECLARES.search(source.read_bytes()):
        return ()
    spec = None if "." in path.stem else find_spec(path.stem)
    if spec is None or Path(spec.origin or "").resolve() != source.resolve():
        raise Invalid(f"`import {path.stem}` would not find it, or would find another Python module; rename it")
    return import_module(path.stem)


def _declarations(loaded: object) -> list[Module]:
    if isinstance(loaded, ModuleType):
        loaded = getattr(loaded, "MODULES", None) or getattr(loaded, "MODULE", None)
    return [_checked(module) for module in (loaded if isinstance(loaded, tuple | list) else [loaded])]


def _checked(module: object) -> Module:
    """A plug-in need not have been type-checked, and the site's own code relies on these."""
    if not isinstance(module, Module):
        raise Invalid(f"MODULE must be a fedflow.module.Module, not {type(module).__name__}")
    if not (isinstance(module.name, str) and re.fullmatch(MODULE_NAME, module.name)):
        raise Invalid(MODULE_NAME_RULE)
    if not isinstance(module.summary, str) or type(module.version) is not int or module.version < 1:
        raise Invalid("its summary must be text, and its version a whole number from 1 up")
    if not (isinstance(module.parameters, type) and issubclass(module.parameters, Parameters)):
        raise Invalid("its parameters must be a subclass of fedflow.module.Parameters")
    if not (isinstance(module.roles, Mapping) and module.roles and set(module.roles) <= set(ROLES)):
        raise Invalid(f"its roles must map some of {', '.join(ROLES)} to functions")
    if not all(callable(run) or re.fullmatch(r"[\w.]+:\w+", str(run)) for run in module.roles.values()):
        raise Invalid('each role needs a function, or a reference like "package.file:function"')
    if not isinstance(module.inputs, tuple | list) or not all(isinstance(name, str) for name in module.inputs):
        raise Invalid('its inputs must be a tuple of names, such as ("data",)')
    for message in module.messages:
        if not (isinstance(message, Message) and message.sender in ROLES and message.receiver in ROLES):
            raise Invalid("each of its messages must be a Message from one role to another")
    module.parameters.model_json_schema()  # a parameter's type is not resolved until now
    return replace(module, built_in=False)


def _explain(error: BaseException, folder: str | None) -> str:
    if isinstance(error, Invalid):
        return error.message
    own = [frame for frame in extract_tb(error.__traceback__) if folder and frame.filename.startswith(folder)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
