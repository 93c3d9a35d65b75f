"""What `fedflow doctor` runs on a worker: `python -m fedflow.executors.trial FILE`, where FILE holds a Question."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from fedflow import __version__
from fedflow.home import publish
from fedflow.plugins.discovery import discover
from fedflow.runtime.line import dial
from fedflow.spec.plan import Record

ANSWER = "answer.json"
MARK, ECHO = "mark", "echo"  # in each shared folder, the worker copies the one file to the other


class Question(Record):
    folders: tuple[Path, ...]
    plugin_folder: str | None
    address: str
    certificate: str


class Answer(Record):
    host: str
    release: str
    modules: dict[str, int]
    port_problem: str | None


def main(file: Path) -> None:
    question = Question.model_validate_json(file.read_bytes())
    for folder in question.folders:
        with suppress(OSError):  # the site finds no echo
            with publish(folder / "copy") as copy:
                copy.write((folder / MARK).read_bytes())
            os.link(folder / "copy", folder / ECHO)  # as a keeper claims its attempt
    try:
        dial(question.address, question.certificate).close()
        problem = None
    except OSError as error:
        problem = str(error)
    modules = {name: module.version for name, module in discover(question.plugin_folder).modules.items()}
    answer = Answer(host=socket.gethostname(), release=__version__, modules=modules, port_problem=problem)
    with publish(file.with_name(ANSWER)) as output:
        output.write(answer.model_dump_json().encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
