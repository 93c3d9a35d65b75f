"""Shows a job while it is waited for, in the way that suits where the output goes."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fedflow.client import drawing
from fedflow.rest import Json

_BAR = 20


@contextmanager
def display(wanted: bool) -> Iterator[Callable[[Json], None]]:
    """Gives a function to call with each sight of the job."""
    ipython = sys.modules.get("IPython")
    if not wanted or sys.stderr is None:
        yield lambda job: None
    elif ipython and hasattr(ipython.get_ipython(), "kernel"):
        yield _on_change(drawing.html, _cell(ipython.display))
    elif sys.stderr.isatty():
        try:
            yield _on_change(_line, _redraw)
        finally:
            print(file=sys.stderr)
    else:
        yield _on_change(_line, lambda line: print(line, file=sys.stderr, flush=True))


def _on_change(describe: Callable[[Json], str], write: Callable[[str], None]) -> Callable[[Json], None]:
    last = ""

    def show(job: Json) -> None:
        nonlocal last
        if (text := describe(job)) != last:
            write(last := text)

    return show


def _cell(displays: Any) -> Callable[[str], None]:
    handle = displays.display(displays.HTML(""), display_id=True)
    return lambda html: handle.update(displays.HTML(html))


def _redraw(line: str) -> None:
    print(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)


def _line(job: Json) -> str:
    bar = ("#" * (job["progress"] * _BAR // 100)).ljust(_BAR, "-")
    detail = job["reason"] or ", ".join(c["name"] for c in job["components"] if c["state"] == "running")
    line = f"{job['name'] or job['job_id']} [{bar}] {job['progress']}% {job['state']}" + (detail and f": {detail}")
    return "".join(character if character.isprintable() else " " for character in line)
