"""Record new public names in names.txt: python -m tests.stored.names

It only adds lines. One that the code no longer has stays in the file, and is reported.
"""

import sys
from pathlib import Path

from tests.stored import surface

RECORD = Path(__file__).with_suffix(".txt")
HOW = "Record additions with: python -m tests.stored.names"


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


def broken(current):
    """What to tell whoever removed or changed a name. Empty if nobody did."""
    gone = sorted(recorded() - current)
    advice = (
        "Released names must keep working, with the same types and defaults. Put these back, beside any new name. "
        f"If one was never released, or its new form serves every old use, delete its line from {RECORD.name} by hand."
    )
    return "\n".join(["Public names are gone or have changed:", *gone, advice, HOW]) if gone else ""


def record(current):
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current)), "utf-8")
    return broken(current)


if __name__ == "__main__":
    sys.exit(record(surface.lines()) or None)
