"""Run a registered command as a task: write its inputs as files, start it with no shell, and read its outputs.

The attempt's keeper ends whatever the command leaves running, and removes the files.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO

import pyarrow.csv
import pyarrow.parquet as pq

from fedflow.plugins.command import Command
from fedflow.runtime.assignment import SCRATCH
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table, read_parquet
from fedflow.spec.causes import TaskError, printable
from fedflow.spec.errors import Invalid
from fedflow.spec.module import Parameters
from fedflow.store import intake

_CSV = intake.Options(head=True, delimiter=",", encoding="utf-8", decimal=".")
_TAIL = 300  # bytes of standard error that a failure may quote


def run(command: Command, folder: Path, context: Context, parameters: Parameters) -> None:
    scratch = Path(SCRATCH).absolute()
    work = scratch / "work"  # empty, so that a word which is taken for a file's name finds nothing
    work.mkdir(parents=True)
    given = parameters.model_dump(mode="json", exclude={"need_run"})
    files = {"parameters": scratch / "parameters.json"}
    files["parameters"].write_text(json.dumps(given))
    for kind, names in (("inputs", command.inputs), ("outputs", command.outputs)):
        files |= {f"{kind}.{name}": scratch / f"{kind}.{name}.{command.format}" for name in names}
    roles = [_write_input(context.read(name), files[f"inputs.{name}"]) for name in command.inputs]

    values = {name: str(path) for name, path in files.items()}
    values |= {"role": context.member.role, "party_id": str(context.member.party)}
    values |= {f"parameters.{name}": v if isinstance(v, str) else json.dumps(v) for name, v in given.items()}
    arguments = command.arguments(folder, values)
    context.log.info("Running %s", shlex.join(arguments))
    _execute(arguments, work)

    for position, name in enumerate(command.outputs):
        table = _read_output(name, files[f"outputs.{name}"], context)
        label, weight = (column if column in table.features else None for column in next(iter(roles), (None, None)))
        context.write(Table(table.rows, label, weight), position)


def _write_input(table: Table, path: Path) -> tuple[str | None, str | None]:
    """Gives the names of its label and weight, which a plain file cannot carry."""
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pq.write_table)(table.rows, path)
    return table.label, table.weight


def _execute(arguments: list[str], work: Path) -> None:
    variables = os.environ | {"PYTHONUNBUFFERED": "1"}
    try:
        process = subprocess.Popen(arguments, cwd=work, env=variables, stderr=subprocess.PIPE)
    except OSError as error:
        raise TaskError("module_error", f"the command {arguments[0]} cannot start: {error.strerror}") from None
    assert process.stderr
    tail = bytearray()
    copier = threading.Thread(target=_copy_errors, args=(process.stderr, tail), daemon=True)
    copier.start()
    process.wait()
    copier.join(1)  # a child that the command left behind may hold the pipe open
    last_line = printable(bytes(tail).decode(errors="replace").strip().rpartition("\n")[2])
    if status := process.returncode:
        how = (
            f"exited with status {status}" if status > 0 else f"died of signal {-status} ({signal.strsignal(-status)})"
        )
        detail = f"the command {how}: {last_line}" if last_line else f"the command {how}"
        raise TaskError("module_error" if status > 0 else "crashed", detail)


def _copy_errors(pipe: IO[bytes], tail: bytearray) -> None:
    while chunk := os.read(pipe.fileno(), 65_536):
        tail[:] = (tail + chunk)[-_TAIL:]
        os.write(sys.stderr.fileno(), chunk)


def _read_output(name: str, path: Path, context: Context) -> Table:
    if not path.is_file():
        raise TaskError("module_error", f"the command did not write its output {name}")
    checked = path.with_name("checked.parquet")
    try:
        with checked.open("wb") as file:
            converted = intake.convert(path, file, _CSV if path.suffix == ".csv" else intake.Options())
    except Invalid as error:
        raise TaskError("module_error", f"the command's output {name} is not a table: {error}") from None
    for note in converted.notes:
        context.log.info("Output %s: %s", name, note)
    return read_parquet(checked)
