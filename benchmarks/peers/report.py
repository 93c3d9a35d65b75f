"""The results as text."""

from statistics import median
from textwrap import fill

JUDGED = ("fedflow", "fedflow-three")  # the sides that the targets are for


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def text(results):
    sides = results["sides"]
    notes = [f"{side['title']} ({side['version']}): {side['includes']}" for side in sides.values()]
    paragraphs = [fill(each, 120) for each in (f"Machine: {results['machine']}.", results["method"], *notes)]
    return "\n\n".join([*paragraphs, *(_table(work, sides) for work in results["work"].values())])


def missing(work, sides):
    """The sides that miss the work's target. It is judged only if a peer ran too."""
    medians, rival = _ranked(work, sides)
    return [name for name in JUDGED if rival and name in medians and medians[rival] / medians[name] < work["target"]]


def _ranked(work, sides):
    medians = {name: median(seconds) for name, seconds in work["seconds"].items()}
    return medians, min((name for name in medians if sides[name]["peer"]), key=medians.get, default=None)


def _table(work, sides):
    medians, rival = _ranked(work, sides)
    lines = [work["title"]]
    for name, seconds in work["seconds"].items():
        spread = f"({duration(min(seconds))} to {duration(max(seconds))}, n={len(seconds)})"
        line = f"  {sides[name]['title']:<28} median {duration(medians[name]):>8} {spread:<28}"
        if name == rival:
            line += " the fastest peer"
        elif rival and not sides[name]["peer"]:
            line += f" {medians[rival] / medians[name]:.3g} times the fastest peer's speed"
            if name in JUDGED:
                line += f"; target {work['target']} {'MISSED' if name in missing(work, sides) else 'met'}"
        lines.append(line.rstrip())
    return "\n".join(lines)
