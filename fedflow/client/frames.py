"""A job's outputs, results and logs as DataFrames. Imported on first use, because pandas is optional."""

import re
import tempfile
from collections.abc import Iterator

from fedflow.rest import Json, Rest
from fedflow.spec.errors import Invalid

try:
    import pandas as pd
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "DataFrames need pandas. Install it with: pip install 'fedflow[pandas]'", name=error.name
    ) from error

__all__ = ["bins", "curves", "download", "leaderboard", "logs", "metrics", "output", "pd", "trees"]

_TASK = ["component", "role", "party_id"]
_LOG_LINE = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+Z) ([A-Z]+) (.*)")


def output(rest: Rest, job_id: str, component: str, name: str, **member: object) -> pd.DataFrame:
    task = ("jobs", job_id, "tasks", component)
    if any(found["name"] == name and found["kind"] != "table" for found in rest.get(*task, **member)["outputs"]):
        raise Invalid(f"The output {name} of {component} is a model, and only a table makes a DataFrame.")
    return download(rest, *task, "outputs", name, **member)


def download(rest: Rest, *path: str, **query: object) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryFile() as file:
        rest.download(*path, "download", file=file, format="parquet", **query)
        table = pq.ParquetFile(file).read(use_threads=False)
    frame: pd.DataFrame = table.to_pandas()
    for title, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.int64() and column.null_count:  # as floats, long integers would be rounded
            frame[title] = column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def metrics(rest: Rest, job_id: str) -> pd.DataFrame:
    rows = [
        (*source, *pair) for source, result in _results(rest, job_id, "scores") for pair in result["values"].items()
    ]
    return pd.DataFrame(rows, columns=[*_TASK, "subject", "split", "metric", "value"])


def curves(rest: Rest, job_id: str) -> pd.DataFrame:
    rows = [
        (*source, result["name"], series, x, y)
        for source, result in _results(rest, job_id, "curve")
        for series, values in result["series"].items()
        for x, y in zip(result["x"], values, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*_TASK, "subject", "split", "curve", "series", "x", "y"])


def bins(rest: Rest, job_id: str) -> pd.DataFrame:
    rows = [
        (*source, column["name"], position, own["text"], kind, name, value)
        for source, result in _results(rest, job_id, "bins")
        for column in result["columns"]
        for position, own in enumerate(column["bins"])
        for kind, figures in (("count", own["counts"]), ("value", own["values"]))
        for name, value in figures.items()
    ]
    return pd.DataFrame(rows, columns=[*_TASK, "subject", "split", "column", "bin", "text", "kind", "name", "value"])


def trees(rest: Rest, job_id: str) -> pd.DataFrame:
    rows = [
        (*source, title, position, node["text"], *(node["children"] or (None, None)), node["rows"])
        for source, result in _results(rest, job_id, "trees")
        for title, nodes in result["trees"].items()
        for position, node in enumerate(nodes)
    ]
    frame = pd.DataFrame(rows, columns=[*_TASK, "subject", "split", "tree", "node", "text", "yes", "no", "rows"])
    return frame.astype(dict.fromkeys(("yes", "no", "rows"), "Int64"))


def _results(rest: Rest, job_id: str, kind: str) -> Iterator[tuple[list[object], Json]]:
    for task in rest.get("jobs", job_id, "results")["tasks"]:
        for result in task["results"]:
            if result["type"] == kind:
                yield [*(task[key] for key in _TASK), result["subject"], result["split"]], result


def leaderboard(rest: Rest, sweep: str) -> pd.DataFrame:
    paths = list(rest.get("sweeps", sweep)["parameters"])
    trials = [trial | trial["parameters"] for trial in rest.items("sweeps", sweep, "trials")]
    frame = pd.DataFrame(trials, columns=["number", "state", "score", *paths, "job_id", "reason"])
    return frame.astype({"score": float})


def logs(rest: Rest, job_id: str) -> pd.DataFrame:
    rows = [
        (time, level, *(task[key] for key in _TASK), attempt["attempt"], message)
        for task in rest.items("jobs", job_id, "tasks")
        if task["local"]
        for attempt in task["attempts"]
        for time, level, message in records(_log(rest, job_id, task, attempt["attempt"]))
    ]
    frame = pd.DataFrame(rows, columns=["time", "level", *_TASK, "attempt", "message"])
    frame["time"] = pd.to_datetime(frame["time"], utc=True, format="ISO8601", errors="coerce")
    return frame.sort_values("time", kind="stable", na_position="first", ignore_index=True)


def _log(rest: Rest, job_id: str, task: Json, attempt: int) -> str:
    which = {"role": task["role"], "party_id": task["party_id"], "attempt": attempt}
    texts, offset = [], 0
    while True:
        page = rest.get("jobs", job_id, "tasks", task["component"], "log", offset=offset, **which)
        texts.append(page["text"])
        if page["complete"] or page["next_offset"] == offset:
            return "".join(texts)
        offset = page["next_offset"]


def records(log: str) -> list[tuple[str | None, str | None, str]]:
    """Time, level and message. A line without the first two, as in a traceback, joins the message before it."""
    found: list[tuple[str | None, str | None, list[str]]] = []
    for line in log.removesuffix("\n").split("\n") if log else ():
        if match := _LOG_LINE.fullmatch(line):
            found.append((match[1], match[2], [match[3]]))
        elif found:
            found[-1][2].append(line)
        else:
            found.append((None, None, [line]))
    return [(time, level, "\n".join(lines)) for time, level, lines in found]
