"""The `fedflow` command. Its files import anything heavy only inside the command that needs it."""

import atexit
import gc
import io
import sys
from dataclasses import asdict
from typing import NoReturn

import click

from fedflow import __version__
from fedflow.cli import (
    audit,
    backup,
    board,
    checkpoints,
    control,
    demo,
    doctor,
    erasure,
    events,
    examples,
    grants,
    jobs,
    ledger,
    lifecycle,
    logs,
    models,
    modules,
    parties,
    predict,
    queue,
    results,
    schedules,
    screen,
    sites,
    sources,
    sweeps,
    tables,
    tokens,
)
from fedflow.cli.command import Group, Interrupted
from fedflow.spec.errors import FedflowError, Invalid


@click.group("fedflow", cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="fedflow %(version)s")
def root() -> None:
    """Run federated-learning jobs across sites. To see one, try `fedflow demo`.

    A command finds its site from the first of these that is set: --home; FEDFLOW_URL, with FEDFLOW_TOKEN;
    FEDFLOW_HOME; the default home, ~/.fedflow.
    """


_GROUPS = (control, lifecycle, queue, models, predict, sweeps, schedules, events, grants, ledger, audit, tokens, doctor)
for _command in (
    *(demo.demo, examples.examples, sites.server, board.board, sites.init, parties.party),
    *(tables.upload, tables.table, jobs.submit, jobs.status, jobs.list_jobs, jobs.wait, jobs.stop),
    *(logs.logs, results.metrics, results.output, modules.module),
    *backup.COMMANDS,
    *(command for group in _GROUPS for command in group.COMMANDS),
):
    root.add_command(_command)
for _command in (*sources.TABLE_COMMANDS, *grants.TABLE_COMMANDS, *erasure.TABLE_COMMANDS):
    tables.table.add_command(_command)
for _command in checkpoints.MODEL_COMMANDS:
    models.model.add_command(_command)


def main() -> NoReturn:
    atexit.register(gc.freeze)  # spares the collections that Python runs as it exits, a tenth of a short command
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Read from the raw arguments, because a mistake in them must be reported as JSON too.
    as_json = "--json" in sys.argv[1:]
    try:
        sys.exit(root.main(prog_name="fedflow", standalone_mode=False))
    except click.ClickException as error:
        if isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.show()
            sys.exit(error.exit_code)
        context = getattr(error, "ctx", None)
        hint = f"\nSee `{context.command_path} --help`." if context else ""
        _fail(Invalid(error.format_message() + hint), as_json)
    except click.Abort:
        _fail(Interrupted("Interrupted."), as_json)
    except FedflowError as error:
        _fail(error, as_json)
    except OSError as error:
        _fail(FedflowError(f"{error.filename}: {error.strerror}." if error.filename else f"{error}."), as_json)


def _fail(error: FedflowError, as_json: bool) -> NoReturn:
    if as_json:
        faults = [asdict(fault) for fault in error.faults]
        screen.dump({"error": {"code": error.code, "message": error.message, "faults": faults}})
    screen.remark(f"Error: {error}")
    sys.exit(error.exit_code)
