"""Show a dry run: its problems, and what the job would send."""

from collections import defaultdict
from collections.abc import Iterator

import click

from fedflow.cli import screen
from fedflow.cli.command import Json, answer
from fedflow.spec.errors import Invalid, Remark


def report(reply: Json) -> None:
    if reply["faults"]:
        raise Invalid("The job is not valid.", [Remark(**fault) for fault in reply["faults"]])
    for note in reply["notes"]:
        screen.remark(f"Note: {note['path']}: {note['message']}")
    count = screen.count(len(reply["problems"]), "problem")
    lines = [
        *(line for problem in reply["problems"] for line in _problem("Problem", problem)),
        *(line for warning in reply["warnings"] for line in _problem("Warning", warning)),
        *describe_preview(reply["preview"]),
        "",
        f"{'The job has no faults' if reply['valid'] else f'The job has {count}'}. Nothing was submitted.",
    ]
    answer(reply, "\n".join(lines).lstrip())
    if not reply["valid"]:
        raise click.exceptions.Exit(Invalid.exit_code)


def describe_preview(preview: Json) -> Iterator[str]:
    routes = defaultdict(list)
    for message in preview["messages"]:
        sender, receiver = (f"{message[end]['role']} {message[end]['party_id']}" for end in ("sender", "receiver"))
        way = ", sealed, through the coordinator" if message["sealed"] else ""
        times = f" ({screen.count(message['times'], 'time')})" if message["times"] else ""
        row = (message["component"], message["kind"], message["reveals"] + times)
        routes[f"From {sender} to {receiver}{way}:"].append(row)
    for heading, rows in routes.items():
        table = screen.table(("COMPONENT", "MESSAGE", "WHAT THE RECEIVER CAN LEARN"), rows)
        yield from ("", heading, *(f"  {line}" for line in table.split("\n")))
    if not routes:
        yield from ("", "No module sends anything to another party.")
    if preview["scheduler"]:
        yield from ("", "To run the job:", *(f"  {sentence}" for sentence in preview["scheduler"]))
    for warning in preview["warnings"]:
        yield from ("", f"Warning: {warning}")


def _problem(label: str, problem: Json) -> tuple[str, str]:
    place = f", in {problem['component']}" if problem["component"] else ""
    return f"{label} at party {problem['party_id']}{place}: {problem['message']}", f"  Fix: {problem['fix']}"
