"""The files that users name: documents to read, and downloads to write."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fedflow.cli.command import wants_json
from fedflow.client import documents
from fedflow.home import publish
from fedflow.spec.errors import Conflict, Invalid

STANDARD_STREAM = Path("-")
_OF_OTHER_FILES = ("dag", "components", "table_name")  # FATE 2's job, a DSL, an upload: the site refuses each by name


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_STREAM:
        yield sys.stdin.buffer
        return
    try:
        file = path.open("rb")
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        yield file


@contextmanager
def writing(path: Path, force: bool) -> Iterator[IO[bytes]]:
    """A file that appears only once it is whole."""
    if path == STANDARD_STREAM:
        if wants_json() or sys.stdout.isatty():
            raise Invalid("`-o -` is for pipes, and cannot go with --json. Name a file instead.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    need_folder_of(path)
    if path.exists() and not path.is_file():
        raise Invalid(f"{path} is not an ordinary file. Name one, or use `-o -` for standard output.")
    if path.exists() and not force:
        raise Conflict(f"{path} exists. Name another file with -o, or replace it with --force.")
    with publish(path.resolve()) as file:
        yield file


def need_folder_of(path: Path) -> None:
    """A folder that is missing is mistyped or not mounted, so it is never made."""
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")


def read_json(path: Path) -> Any:
    with reading(path) as file:
        return documents.parse(file.read(), "Standard input" if path == STANDARD_STREAM else str(path))


def read_job(conf_path: Path, dsl_path: Path | None) -> tuple[Any, Any]:
    """The conf, and the DSL unless the site finds that in the conf or in a trained model."""
    conf = read_json(conf_path)
    if dsl_path:
        return conf, read_json(dsl_path)
    if not isinstance(conf, dict) or conf.keys() & {"dsl", *_OF_OTHER_FILES}:
        return conf, None
    namesake = conf_path.with_name(conf_path.name.removesuffix("conf.json") + "dsl.json")
    if conf_path.name.endswith("_conf.json") and namesake.is_file():
        return conf, read_json(namesake)
    if _predicts(conf):  # the folder's other DSL is most likely the training job's
        return conf, None
    if conf_path == STANDARD_STREAM:
        raise Invalid('A conf on standard input needs a "dsl" key, or a DSL named with -d.')
    candidates = sorted(path for path in conf_path.parent.glob("*_dsl.json") if path.is_file())
    if len(candidates) == 1:
        return conf, read_json(candidates[0])
    if not candidates:
        raise Invalid(f'{conf_path} has no "dsl" key and no *_dsl.json beside it. Name the DSL with -d.')
    raise Invalid("\n  ".join([f"Several DSLs lie beside {conf_path}. Name one with -d:", *map(str, candidates)]))


def _predicts(conf: dict[str, Any]) -> bool:
    from fedflow.spec.planning import wanted_model

    return wanted_model(conf) is not None
