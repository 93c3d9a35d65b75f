"""Draw the JSON that `benchmarks.peers` wrote as an SVG chart: a bar for each median, and a line for its range."""

import argparse
import json
from html import escape
from pathlib import Path
from statistics import median

from benchmarks.peers.report import duration

WIDTH, LEFT, LONGEST, ROW = 760, 210, 460, 22
OWN, PEER, INK = "#2563eb", "#9ca3af", "#1f2937"


def draw(results):
    """Each work has a linear scale of its own."""
    shapes, y = [], 6
    for work in results["work"].values():
        shapes.append(_text(16, y := y + ROW + 4, work["title"], 'font-weight="bold"'))
        scale = LONGEST / max(map(max, work["seconds"].values()))
        for name, seconds in work["seconds"].items():
            shapes += _row(y := y + ROW, results["sides"][name], seconds, scale)
        y += 8
    runs = min(len(seconds) for work in results["work"].values() for seconds in work["seconds"].values())
    note = f"Shorter is faster. Median and range of {runs}; {results['machine']}."
    shapes.append(_text(16, y := y + ROW, note, 'font-size="11"'))
    size = f'width="{WIDTH}" height="{y + 14}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 14}" role="img"'
            f' font-family="sans-serif" font-size="13" fill="{INK}">',
            "<title>Times of the same FedAvg jobs on fedflow and its peers</title>",
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _row(y, side, seconds, scale):
    least, most = (LEFT + each * scale for each in (min(seconds), max(seconds)))
    length, colour = max(median(seconds) * scale, 1), PEER if side["peer"] else OWN
    return [
        _text(LEFT - 8, y, side["title"], 'text-anchor="end"'),
        f'<rect x="{LEFT}" y="{y - 12}" width="{length:.1f}" height="15" fill="{colour}"/>',
        f'<path d="M{least:.1f} {y - 4.5}H{most:.1f}" stroke="{INK}"/>',
        _text(most + 8, y, duration(median(seconds)), 'text-anchor="start"'),
    ]


def _text(x, y, words, style):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers.chart", description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    chosen = parser.parse_args()
    chosen.svg.write_text(draw(json.loads(chosen.json.read_text())))


if __name__ == "__main__":
    main()
