"""The files that users name: documents to read, and downloads to write."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fedflow.cli.command import wants_json
from fedflow.home import publish
from fedflow.spec.errors import Conflict, Invalid

STANDARD_STREAM = Path("-")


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
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise Invalid(f"{path} is not an ordinary file. Name one, or use `-o -` for standard output.")
    if path.exists() and not force:
        raise Conflict(f"{path} exists. Name another file with -o, or replace it with --force.")
    with publish(path.resolve()) as file:
        yield file


def read_json(path: Path) -> Any:
    name = "Standard input" if path == STANDARD_STREAM else str(path)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                raise Invalid(f"{name} has the key {json.dumps(key)} twice in one object. Keep one of them.")
        return dict(pairs)

    with reading(path) as file:
        data = file.read()
    try:
        # Given bytes, the parser tells UTF-8 from UTF-16 and skips a byte order mark.
        return json.loads(data, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise Invalid(f"{name} is not valid JSON: line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise Invalid(f"{name} is nested too deeply, or holds a number that is too long.") from None


def read_job(conf_path: Path, dsl_path: Path | None) -> tuple[Any, Any]:
    """The conf, and the DSL unless the site finds that in the conf or in a trained model."""
    conf = read_json(conf_path)
    if dsl_path:
        return conf, read_json(dsl_path)
    if not isinstance(conf, dict) or "dsl" in conf:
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
