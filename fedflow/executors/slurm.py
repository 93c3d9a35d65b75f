"""Slurm as an engine, through its commands: each order is a batch job of one task."""

import os
import subprocess
from collections.abc import Collection, Sequence

from fedflow.executors import environment
from fedflow.executors.engine import Entry, Order, Rejected
from fedflow.spec.causes import printable
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store.settings import Settings

# The command comes as the script's arguments, so a shell parses none of it.
_SCRIPT = '#!/bin/sh\nexec "$@"\n'
_PATIENCE = 120  # seconds; sbatch itself tries for about this long while the controller is too busy
_MOST_NAMES = 1000  # in one argument, whose length the system limits
_UNFIT = ("array", "clusters", "help", "test-only", "usage", "version", "wait", "wrap")
# sbatch obeys the last of a repeated option, so an operator's value for one of these would be dropped.
_OWN = ("chdir", "cpus-per-task", "export", "job-name", "nodes", "ntasks", "open-mode", "output", "requeue")
_QUEUED = {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
# COMPLETING is not among them: some of the job's processes may still be there.
_ENDED = {
    "COMPLETED": "it completed",
    "CANCELLED": "it was cancelled",
    "FAILED": "it failed",
    "TIMEOUT": "it reached its time limit",
    "DEADLINE": "it reached its deadline",
    "OUT_OF_MEMORY": "it ran out of memory",
    "PREEMPTED": "it was preempted",
    "NODE_FAIL": "its node failed",
    "BOOT_FAIL": "its node did not boot",
}
# How Slurm's errors word a fault that passes. After the first two, the job may have been taken all the same.
_PASSING = (
    "socket timed out",
    "zero bytes were transmitted",
    "unable to contact slurm controller",
    "communication connection failure",
    "resource temporarily unavailable",
    "in standby mode",
    "unexpected message received",
)


class SlurmEngine:
    title = "Slurm"

    def __init__(self, settings: Settings) -> None:
        for option in settings.slurm_options:
            given = option.partition("=")[0]  # sbatch takes the start of a name for the whole
            if any(f"--{name}".startswith(given) for name in _UNFIT):
                raise Invalid(f"slurm_options cannot hold {given}: an attempt is one plain batch job on this cluster.")
            if any(f"--{name}".startswith(given) for name in _OWN):
                raise Invalid(f"slurm_options cannot hold {given}: fedflow sets that for each attempt.")
        self._settings = settings

    def submit(self, order: Order) -> None:
        cores = max(1, order.cores // order.sharers)
        # The claim file lets an attempt start once, so a requeued job could only hold up the next attempt.
        own = {"job-name": order.name, "chdir": "/", "output": str(order.output).replace("%", "%%"), "export": "ALL"}
        words = [
            *self._options(cores, order.memory_mb, order.gpus),
            *(f"--{name}={value}" for name, value in own.items()),
        ]
        _run("sbatch", *words, "--no-requeue", "--open-mode=append", "/dev/stdin", *order.command, script=_SCRIPT)

    def survey(self, names: Collection[str]) -> list[Entry]:
        """Ended jobs stay listed for MinJobAge, so this needs no accounting database."""
        chosen = [f"--name={','.join(names)}"] if len(names) <= _MOST_NAMES else []
        words = ["--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%j|%r", *chosen]
        try:
            rows = [line.split("|", 3) for line in _run("squeue", *words).splitlines()]
        except Rejected as error:
            raise Unavailable(str(error)) from error
        wanted = set(names)
        return [_entry(*row) for row in rows if len(row) == 4 and row[2] in wanted]

    def cancel(self, entries: Sequence[Entry]) -> None:
        try:
            _run("scancel", "--quiet", *(entry.id for entry in entries))
        except Rejected as error:
            raise Unavailable(str(error)) from error

    def describe(self) -> str:
        """Asks whether the largest attempt that the site would launch could ever run."""
        cores, memory = self._settings.slots, self._settings.max_task_memory_mb
        _run("sbatch", "--test-only", *self._options(1, memory), script=_SCRIPT)
        try:
            _run("sbatch", "--test-only", *self._options(cores, memory), script=_SCRIPT)
        except Rejected:
            return f"{_run('sbatch', '--version').strip()} takes attempts, but none with all {cores} slots"
        return f"{_run('sbatch', '--version').strip()} takes attempts"

    def close(self) -> None:
        """It holds nothing."""

    def _options(self, cores: int, memory_mb: int | None, gpus: int = 0) -> list[str]:
        settings = self._settings
        options = {
            "partition": settings.slurm_partition,
            "account": settings.slurm_account,
            "qos": settings.slurm_qos,
            "time": settings.slurm_minutes,
            "mem": memory_mb and f"{memory_mb}M",
            "gpus": gpus,
            "nodes": 1,
            "ntasks": 1,
            "cpus-per-task": cores,
        }
        return [*settings.slurm_options, *(f"--{name}={value}" for name, value in options.items() if value)]


def _entry(id: str, state: str, name: str, reason: str) -> Entry:
    if state in _ENDED:
        note = "" if state == "COMPLETED" else _ENDED[state] + (f" ({reason})" if state == "FAILED" else "")
        return Entry(name, id, "ended", note, "out_of_memory" if state == "OUT_OF_MEMORY" else "lost")
    if state in _QUEUED:
        return Entry(name, id, "queued", "" if reason == "None" else printable(reason))
    return Entry(name, id, "running")


def _run(*command: str, script: str = "") -> str:
    """A job gets the environment of its sbatch, so this one holds no secret of the server's."""
    variables = environment.inherited(environment.GENERAL, "SLURM_CONF|SLURM_CONF_SERVER")
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, errors="replace", env=variables, timeout=_PATIENCE, check=False
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{command[0]} gave no answer in {_PATIENCE} s") from None
    except (FileNotFoundError, PermissionError) as error:
        raise Rejected(f"{command[0]} cannot be run on the server's PATH: {error.strerror}") from error
    if done.returncode == 0:
        return done.stdout
    said = printable("; ".join(dict.fromkeys(done.stderr.strip().splitlines()[-3:])))[-500:]
    if done.returncode < 0 or any(sign in said.lower() for sign in _PASSING):
        raise Unavailable(said or f"{command[0]} was killed")
    raise Rejected(said or f"{command[0]} ended with status {done.returncode}")
