"""Commands that submit, show and stop sweeps."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedflow.cli import files, screen
from fedflow.cli.command import Group, Interrupted, Json, answer, connect, limit_option, narrate, offset_option, spelled
from fedflow.cli.sweep_plot import plot
from fedflow.spec.errors import FedflowError, Unavailable
from fedflow.spec.states import State

if TYPE_CHECKING:
    from fedflow.rest import Rest

_FILE = click.Path(path_type=Path, allow_dash=True)
_POLL_SECONDS = 0.5
_PATIENCE = 120  # for a server that restarts
_LEADERS = 20
_COUNTED = ("success", "failed", "canceled", "running", "waiting")


@click.group("sweep", cls=Group)
def sweep_group() -> None:
    """Search for a job's best parameters."""


@sweep_group.command()
@click.option("-c", "--conf", "conf_path", type=_FILE, metavar="FILE", required=True, help="The job's conf.")
@click.option("-d", "--dsl", "dsl_path", type=_FILE, metavar="FILE", help="The job's DSL.")
@click.option("-s", "--sweep", "sweep_path", type=_FILE, metavar="FILE", required=True, help="What to try and measure.")
@click.option("--wait", "waits", is_flag=True, help="Show progress, and exit with 0 only if the sweep succeeds.")
def submit(conf_path: Path, dsl_path: Path | None, sweep_path: Path, waits: bool) -> None:
    """Submit a grid or a random search.

    The DSL is found as for `fedflow submit`. With --wait, Ctrl-C detaches and the sweep goes on.
    """
    conf, dsl = files.read_job(conf_path, dsl_path)
    body = {"conf": conf, "dsl": dsl, "sweep": files.read_json(sweep_path)}
    client = connect()
    sweep = client.post("sweeps", body=body)
    for note in sweep["notes"]:
        screen.remark(f"Note: {note['path']}: {note['message']}")
    text = f"Submitted sweep {sweep['sweep_id']} of {screen.count(sweep['counts']['planned'], 'trial')}"
    advice = f"See it with: {spelled('sweep', 'show', sweep['sweep_id'])}"
    if not waits:
        answer(sweep, f"{text}\n{advice}")
        return
    try:
        narrate(text)
        sweep = _follow(client, sweep)
    except KeyboardInterrupt:
        raise Interrupted(f"Detached; the sweep goes on.\n{advice}") from None
    except Unavailable as error:
        raise Unavailable(f"{error.message}\nThe sweep goes on when the server does. {advice}") from error
    _show(client, sweep, _LEADERS)
    if sweep["state"] != State.SUCCESS:
        raise click.exceptions.Exit(FedflowError.exit_code)


@sweep_group.command("list")
@limit_option(20)
@offset_option
def list_sweeps(limit: int, offset: int) -> None:
    """List sweeps, newest first."""
    page = connect().get("sweeps", limit=limit, offset=offset)
    rows = [
        (s["sweep_id"], s["name"], s["state"], _ended(s), _value(s["best"] and s["best"]["score"]), s["reason"])
        for s in page["items"]
    ]
    text = screen.columns([("SWEEP", "NAME", "STATE", "TRIALS", "BEST", "WHY"), *rows]) if rows else "No sweeps."
    if rows and offset + len(rows) < page["total"]:
        text += f"\n{len(rows)} of {page['total']} sweeps. See the next with --offset {offset + len(rows)}."
    answer(page, text)


@sweep_group.command()
@click.argument("sweep")
@limit_option(_LEADERS)
def show(sweep: str, limit: int) -> None:
    """Show a sweep's best trials, and a plot of all its scores.

    SWEEP is an id or a name.
    """
    client = connect()
    _show(client, client.get("sweeps", sweep), limit)


@sweep_group.command()
@click.argument("sweep")
@click.option("--force", is_flag=True, help="Kill the tasks at once, without the grace period.")
def stop(sweep: str, force: bool) -> None:
    """End a sweep, and stop its open trials.

    A sweep that has ended keeps its state.
    """
    reply = connect().post("sweeps", sweep, "stop", body={"force": force})
    answer(reply, f"Sweep {reply['sweep_id']}: {reply['state']}\nReason: {reply['reason']}")


def _follow(client: "Rest", sweep: Json) -> Json:
    """Print what changes, and give the sweep once it has ended."""
    printed: set[str] = set()
    for latest in _watch(client, sweep["sweep_id"]):
        best = latest["best"]
        lines = [
            f"  {_ended(latest)} trials have ended" + (f"; the best scores {_value(best['score'])}" if best else "")
        ]
        if latest["reason"] and latest["reason"] == sweep["reason"]:  # a passing reason is not worth a line
            lines.append(f"Reason: {latest['reason']}")
        for line in lines:
            if line not in printed:
                narrate(line)
        printed, sweep = set(lines), latest
    return sweep


def _watch(client: "Rest", sweep_id: str) -> Iterator[Json]:
    heard = time.monotonic()
    while True:
        try:
            sweep = client.get("sweeps", sweep_id)
        except Unavailable:
            if time.monotonic() - heard > _PATIENCE:
                raise
        else:
            heard = time.monotonic()
            yield sweep
            if State(sweep["state"]).ended:
                return
        time.sleep(_POLL_SECONDS)


def _show(client: "Rest", sweep: Json, limit: int) -> None:
    # A trial can move between pages while they are read.
    trials = list({t["number"]: t for t in client.items("sweeps", sweep["sweep_id"], "trials", limit=1000)}.values())
    counts = sweep["counts"]
    states = ", ".join(f"{counts[state]} {state}" for state in _COUNTED if counts[state])
    facts = [
        ("Sweep", sweep["sweep_id"]),
        ("Name", sweep["name"]),
        ("State", sweep["state"]),
        ("Reason", sweep["reason"]),
        ("Search", f"{sweep['search']}, to {sweep['direction']} {sweep['metric']}"),
        ("Goal", sweep["goal"]),
        ("Trials", f"{counts['submitted']} of {counts['planned']} submitted" + (f": {states}" if states else "")),
        ("Took", screen.duration(sweep["elapsed_seconds"])),
    ]
    parts = [screen.columns(fact for fact in facts if fact[1])]
    if trials:
        more = f"\nThe best {limit} of {len(trials)}. See more with --limit." if len(trials) > limit else ""
        parts.append(_leaderboard(list(sweep["parameters"]), trials[:limit]) + more)
    if len(scores := {t["number"]: t["score"] for t in trials if t["score"] is not None}) > 1:
        parts.append(f"{sweep['metric']} (* is the best)\n{plot(scores, best=next(iter(scores)))}")
    answer({**sweep, "trials": trials[:limit]}, "\n\n".join(parts))


def _leaderboard(paths: list[str], trials: list[Json]) -> str:
    header = ("TRIAL", "SCORE", *paths, "STATE", "JOB", "WHY" if any(t["reason"] for t in trials) else "")
    rows = [
        (
            t["number"],
            _value(t["score"]),
            *(_value(t["parameters"][p], "null") for p in paths),
            t["state"],
            t["job_id"],
            t["reason"],
        )
        for t in trials
    ]
    return screen.columns([header, *rows])


def _ended(sweep: Json) -> str:
    counts = sweep["counts"]
    return f"{counts['submitted'] - counts['running'] - counts['waiting']} of {counts['planned']}"


def _value(value: object, none: str = "") -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return none if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


COMMANDS: tuple[click.Command, ...] = (sweep_group,)
