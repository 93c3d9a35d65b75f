"""What a member shows of its bins. The guest knows a host's columns only by position."""

from collections.abc import Iterator

import numpy as np

from fedflow.components.binning.splits import bin_texts
from fedflow.runtime.context import Context
from fedflow.spec.plan import Json
from fedflow.spec.results import Bin, BinnedColumn, Bins, Weights


def report_bins(context: Context, model: Json, split: str = "train") -> None:
    columns = list(_columns(model))
    labels = model["labels"] or ["rows"]
    shown = [_shown(name, texts, column, labels) for name, texts, column in columns]
    context.report(Bins(name="bins", split=split, columns=shown))
    rated = sorted(((name, column) for name, _, column in columns if "iv" in column), key=lambda c: -c[1]["iv"])
    if not rated:
        context.summarize({"binned_count": len(columns)})
        return
    context.report(Weights(name="iv", split=split, values={name: column["iv"] for name, column in rated}))
    summary: Json = {"iv": [[name, column["iv"]] for name, column in rated]}
    if len(labels) == 2:
        summary["woe"] = {name: column["woe"][: len(_used(column))] for name, column in rated}
        summary["monotonic"] = {name: _is_monotonic(column) for name, column in rated}
    context.summarize(summary)


def _columns(model: Json) -> Iterator[tuple[str, list[str], Json]]:
    for name in model["header"]:
        if column := model["columns"].get(name):
            yield name, bin_texts(np.array(column["splits"])), column
    for party, columns in model["hosts"].items():
        for column in columns:
            texts = [*(f"bin {at}" for at in range(len(column["counts"]) - 1)), "missing"]
            yield f"host_{party}_x{column['position']}", texts, column


def _used(column: Json) -> list[list[int]]:
    counts: list[list[int]] = column["counts"]
    return counts if any(counts[-1]) else counts[:-1]


def _shown(name: str, texts: list[str], column: Json, labels: list[str]) -> BinnedColumn:
    woes = {f"woe of {label}": woe for label, woe in zip(labels, column.get("woes", ()), strict=False)}
    woes |= {"woe": column["woe"]} if "woe" in column else {}
    bins = [
        Bin(text=texts[at], counts=dict(zip(labels, row, strict=True)), values={key: woes[key][at] for key in woes})
        for at, row in enumerate(_used(column))
    ]
    return BinnedColumn(name=name, bins=bins, values={"iv": column["iv"]} if "iv" in column else {})


def _is_monotonic(column: Json) -> bool:
    steps = np.diff([row[1] / sum(row) for row in column["counts"][:-1] if any(row)])
    return bool((steps >= 0).all() or (steps <= 0).all())
