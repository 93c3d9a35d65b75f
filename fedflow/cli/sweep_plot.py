"""Plot a sweep's scores against its trials' numbers, in plain text."""

from collections.abc import Mapping

_HEIGHT = 8
_WIDTH = 60


def plot(scores: Mapping[int, float], best: int) -> str:
    """`scores` are by trial number. The best trial is a star."""
    last, low, high = max(scores), min(scores.values()), max(scores.values())
    width, height = min(_WIDTH, 3 * last), _HEIGHT if high > low else 1
    rows = [[" "] * width for _ in range(height)]
    for number in [*scores, best]:
        row = round((high - scores[number]) / (high - low) * (height - 1)) if high > low else 0
        rows[row][round((number - 1) / max(1, last - 1) * (width - 1))] = "*" if number == best else "o"
    labels = {0: f"{high:.6g}", height - 1: f"{low:.6g}"}
    margin = max(map(len, ["trial", *labels.values()]))
    lines = [f"{labels.get(index, ''):>{margin}} |{''.join(row)}".rstrip() for index, row in enumerate(rows)]
    return "\n".join([*lines, f"{'':{margin}} +{'-' * width}", f"{'trial':>{margin}}  1{last:>{width - 1}}"])
