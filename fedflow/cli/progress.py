"""Show a job: as it stands, and as it moves."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fedflow.cli import screen
from fedflow.cli.command import Json, narrate, wants_json

_COLOURS = {"running": "cyan", "success": "green", "failed": "red", "timeout": "red", "canceled": "yellow"}
_SETTLE_SECONDS = 0.5  # every job has a passing reason or two on its way to a start


def state(job: Json) -> str:
    return f"{job['state']} (provisional)" if job["provisional"] else str(job["state"])


def title(job: Json) -> str:
    return f"{job['job_id']} ({job['name']})" if job.get("name") else str(job["job_id"])


def labels(job: Json) -> list[tuple[str, str]]:
    lines = [("Name", job["name"]), ("Tags", ", ".join(job["tags"])), ("Note", job["note"])]
    return [line for line in [*lines, ("Pinned", "yes" * job["pinned"])] if line[1]]


def components(job: Json) -> list[tuple[str, str, str, str, str]]:
    return [
        (c["name"], c["module"], c["state"], screen.duration(c["elapsed_seconds"]), "; ".join(_notes(c)))
        for c in job["components"]
    ]


def _notes(component: Json) -> Iterator[str]:
    if component["retries"]:
        yield f"retry {component['retries']}"
    if component["reused_from"]:
        yield f"reused from job {component['reused_from']}"
    if component["when"]:
        yield f"only when {component['when']}"


def explanation(job: Json) -> list[tuple[str, str]]:
    """Why the job is not moving or did not succeed, as labelled lines."""
    lines = [("Reason", job["reason"])] if job["reason"] else []
    if cause := job["cause"]:
        place = f"{cause['role'] or 'party'} {cause['party_id']}"
        place = f"{cause['component']} on {place}" if cause["component"] else place
        lines += [("Cause", f"{place}: {cause['message']}"), ("Fix", cause["fix"])]
    for cause in job.get("dropped", ()):
        lines.append(("Dropped", f"party {cause['party_id']}, in {cause['component']}: {cause['message']}"))
    return lines


def outcome(job: Json) -> str:
    elapsed = screen.duration(job["elapsed_seconds"])
    headline = f"Job {title(job)}: {state(job)}" + (f" after {elapsed}" if elapsed else "")
    lines = [*explanation(job), *(("On success", remark) for remark in job["remarks"])]
    return "\n".join([headline, *(f"{label}: {text}" for label, text in lines)])


@contextmanager
def display() -> Iterator[Callable[[Json], None]]:
    """Gives a function to call with each sight of a job: it redraws a terminal, and elsewhere prints what changed."""
    from rich.console import Console

    stream = sys.stderr if wants_json() else sys.stdout
    console = Console(file=stream)
    settled = _settled_reason()
    if not (stream.isatty() and console.is_interactive):
        seen: dict[str | None, object] = {}
        yield lambda job: _print_changes(job, settled(job), seen)
        return

    from rich.live import Live
    from rich.text import Text

    def redraw(job: Json) -> None:
        rows, reason = components(job), settled(job)
        lines = screen.columns(rows).split("\n")
        text = [Text(f"  {line}", _COLOURS.get(row[2], "dim")) for row, line in zip(rows, lines, strict=False)]
        if reason:
            text.insert(0, Text(screen.harmless(f"Reason: {reason}"), "yellow"))
        live.update(Text("\n").join(text), refresh=True)

    with Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False) as live:
        yield redraw


def _print_changes(job: Json, reason: str | None, seen: dict[str | None, object]) -> None:
    for component in job["components"]:
        name, now = component["name"], (component["state"], component["attempt"])
        if component["state"] != "waiting" and seen.get(name) != now:
            took = "" if component["state"] == "running" else screen.duration(component["elapsed_seconds"])
            notes = "; ".join(filter(None, [took, *_notes(component)]))
            narrate(f"  {name}: {component['state']}" + (f" ({notes})" if notes else ""))
        seen[name] = now
    if reason and reason != seen.get(None):
        narrate(f"Reason: {reason}")
    seen[None] = reason


def _settled_reason() -> Callable[[Json], str | None]:
    moving = time.monotonic()

    def settled(job: Json) -> str | None:
        nonlocal moving
        if not job["reason"]:
            moving = time.monotonic()
        return job["reason"] if time.monotonic() - moving >= _SETTLE_SECONDS else None

    return settled
