"""Put text on the screen. Names, values and logs come from users and peers, so none may steer the terminal."""

import json
import re
from collections.abc import Iterable, Sequence

import click

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str, *, end: str = "\n") -> None:
    click.echo(harmless(text) + end, nl=False)


def remark(text: str) -> None:
    click.echo(harmless(text), err=True)


def dump(value: object, *, indent: int | None = 2) -> None:
    click.echo(json.dumps(value, indent=indent))


def columns(rows: Iterable[Sequence[object]]) -> str:
    """Rows as aligned lines that are never cut or wrapped, so that ids can be copied and piped."""
    from rich.cells import cell_len

    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ([text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Leaves out the columns that are empty in every row."""
    used = [index for index in range(len(headings)) if any(row[index] not in (None, "") for row in rows)]
    return columns([row[index] for index in used] for row in [headings, *rows])


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(iso: str) -> str:
    return f"{iso[:19].replace('T', ' ')} UTC"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    return "" if value is None else harmless(str(value)).replace("\n", r"\n").replace("\t", r"\t")
