"""Commands that show what a component produced."""

import json
from pathlib import Path
from typing import Any

import click

from fedflow.cli import screen, tables
from fedflow.cli.command import Command, Json, answer, connect, member_options, offset_option
from fedflow.spec.errors import Invalid, NotFound

_CURVE_POINTS = 6
_TREES = 3


@click.command(cls=Command)
@click.argument("job_id", metavar="JOB")
@click.argument("component")
@member_options
def metrics(job_id: str, component: str, **member: Any) -> None:
    """Show a component's scores, weights, curves, bins and trees.

    The default is the latest attempt of the initiator, or else of this site's first member. Curves are shown by a
    few of their points, and trees by the first few; --json has them all.
    """
    reply = connect().get("jobs", job_id, "tasks", component, "metrics", **member)
    blocks = [f"{_title(result)}\n{_body(result)}" for result in reply["results"]]
    if not blocks and reply["summary"]:
        blocks = [json.dumps(reply["summary"], indent=2, ensure_ascii=False)]
    if not blocks:
        state = connect().get("jobs", job_id, "tasks", component, **member)["state"]
        blocks = [f"{component} has reported no metrics. Its state here is {state}."]
    answer(reply, "\n\n".join(blocks))


@click.command(cls=Command)
@click.argument("job_id", metavar="JOB")
@click.argument("component")
@click.argument("name", required=False)
@click.option(
    "-o", "--output", "path", type=tables.DESTINATION, metavar="FILE", help="Save it all; `-` is standard output."
)
@tables.format_option
@tables.force_option
@tables.rows_option
@offset_option
@member_options
def output(
    job_id: str,
    component: str,
    name: str | None,
    path: Path | None,
    kind: str | None,
    force: bool,
    limit: int,
    offset: int,
    **member: Any,
) -> None:
    """Show or save a component's output table or model.

    NAME is one of the component's outputs in the DSL, such as `data` or `model`; by default, the first. A table is
    saved as CSV or Parquet, and a model as JSON.
    """
    if kind and not path:
        raise Invalid("--format is for saving. Name a file with -o, or `-o -` for standard output.")
    client, task = connect(), ("jobs", job_id, "tasks", component)
    if name is None:
        found = client.get(*task, **member)
        if not found["outputs"]:
            place = f"{component} on {found['role']} {found['party_id']}"
            raise NotFound(f"{place} has no output; its state is {found['state']}.")
        name = found["outputs"][0]["name"]
    source = (*task, "outputs", name)
    if path:
        tables.save(client, source, member, path, force, kind)
        return
    reply = client.get(*source, limit=limit, offset=offset, **member)
    is_table = reply["kind"] == "table"
    answer(reply, tables.preview(reply) if is_table else json.dumps(reply["model"], indent=2, ensure_ascii=False))


def _title(result: Json) -> str:
    about = f" of {result['subject']}" if result["subject"] else ""
    return f"{result['name']}{about} ({result['split']})"


def _bin_rows(column: Json) -> list[list[Any]]:
    totals = "".join(f", {name} {value:.6g}" for name, value in column["values"].items())
    keys = dict.fromkeys((part, name) for part in ("counts", "values") for own in column["bins"] for name in own[part])
    rows = [[f"  {own['text']}", *(own[part].get(name) for part, name in keys)] for own in column["bins"]]
    return [[column["name"] + totals, *(name for _, name in keys)], *rows]


def _tree_rows(title: str, nodes: list[Json]) -> list[list[Any]]:
    rows, waiting = [[title, "rows"]], [(0, 1, "")]
    while waiting:
        at, depth, answer = waiting.pop()
        rows.append(["  " * depth + answer + nodes[at]["text"], nodes[at]["rows"]])
        if children := nodes[at]["children"]:
            waiting += [(children[1], depth + 1, "no: "), (children[0], depth + 1, "yes: ")]
    return rows


def _body(result: Json) -> str:
    rows: list[Any]
    match result["type"]:
        case "scores" | "weights":
            rows = list(result["values"].items())
        case "confusion_matrix":
            counts = zip(result["labels"], result["counts"], strict=True)
            rows = [["actual \\ predicted", *result["labels"]], *([label, *row] for label, row in counts)]
        case "curve":
            last = len(result["x"]) - 1
            picks = sorted({round(last * step / (_CURVE_POINTS - 1)) for step in range(_CURVE_POINTS) if last >= 0})
            lines = [(result["x_label"], result["x"]), *result["series"].items()]
            rows = [[label, *(values[pick] for pick in picks)] for label, values in lines]
        case "table":
            rows = [result["columns"], *result["rows"]]
        case "bins":
            return "\n".join(_aligned(_bin_rows(column)) for column in result["columns"])
        case "trees":
            trees = list(result["trees"].items())
            rows = [row for tree in trees[:_TREES] for row in _tree_rows(*tree)]
            if rest := len(trees[_TREES:]):
                rows.append([f"and {screen.count(rest, 'more tree')}; see --json", None])
        case unknown:
            rows = [[f"a result of type {unknown}; see it with --json"]]
    return _aligned(rows)


def _aligned(rows: list[Any]) -> str:
    return screen.columns(["", *(f"{v:.6g}" if isinstance(v, float) else v for v in row)] for row in rows)
