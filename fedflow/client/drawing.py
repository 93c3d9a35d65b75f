"""Describes a job as a line of text, and as HTML for a notebook: no script, and no state told by colour alone."""

from collections import Counter
from html import escape

from fedflow.rest import Json

_LOOKS = {  # each colour stands out from a light page and from a dark one
    "running": ("\u25b6\ufe0e", "#2f81f7"),
    "suspended": ("\u2016", "#b7791f"),
    "success": ("\u2713", "#2a9147"),
    "failed": ("\u2715", "#e5484d"),
    "timeout": ("\u2715", "#e5484d"),
    "canceled": ("\u2298", "#b7791f"),
}
_PLAIN = ("\u25cb", "#808790")
_HEIGHT, _GAP, _CHARACTER = 44, 24, 7.3  # pixels


def explanation(job: Json) -> str:
    """Why the job is not moving or did not succeed; empty if there is nothing to say."""
    if cause := job["cause"]:
        place = f"{cause['role'] or 'party'} {cause['party_id']}"
        place = f"{cause['component']} on {place}" if cause["component"] else place
        return f"{place}: {cause['message'].rstrip('.')}. {cause['fix']}".strip()
    return str(job["reason"] or "")


def html(job: Json) -> str:
    title = f"{job['name']} ({job['job_id']})" if job["name"] else job["job_id"]
    why = explanation(job)
    return (
        f"<div><p><strong>Job {escape(title)}</strong>: {escape(_marked(job['state']))} "
        f'<progress max="100" value="{job["progress"]:d}" aria-label="Progress"></progress> {job["progress"]:d}%</p>'
        + (f"<p>{escape(why)}</p>" if why else "")
        + f'<div style="overflow-x:auto">{_graph(job["components"])}</div></div>'
    )


def _marked(state: str) -> str:
    return f"{_LOOKS.get(state, _PLAIN)[0]} {state}"


def _graph(components: list[Json]) -> str:
    """Left to right. The site lists each component after those that it reads."""
    states = [_marked(c["state"]) + (", reused" if c["reused_from"] else "") for c in components]
    width = round(_CHARACTER * max(map(len, [*states, *(c["name"] for c in components)]))) + 20
    depths: dict[str, int] = {}
    filled: Counter[int] = Counter()
    corners, edges, boxes = {}, [], []
    for component, state in zip(components, states, strict=True):
        name, upstream = component["name"], component["upstream"]
        depth = depths[name] = max((depths[other] + 1 for other in upstream), default=0)
        x, y = corners[name] = 2 + depth * (width + _GAP), 2 + filled[depth] * (_HEIGHT + _GAP)
        filled[depth] += 1
        for other in upstream:
            edges.append(_edge(corners[other][0] + width, corners[other][1], x, y))
        boxes.append(
            f'<g transform="translate({x} {y})"><title>{escape(component["module"])}</title>'
            f'<rect width="{width}" height="{_HEIGHT}" rx="6" fill="none" stroke-width="2" '
            f'stroke="{_LOOKS.get(component["state"], _PLAIN)[1]}"/>'
            f'<text x="10" y="18" font-weight="bold">{escape(name)}</text>'
            f'<text x="10" y="35">{escape(state)}</text></g>'
        )
    label = "; ".join(f"{component['name']}: {component['state']}" for component in components)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(label)}" style="max-width:none" '
        f'width="{len(filled) * (width + _GAP)}" height="{max(filled.values()) * (_HEIGHT + _GAP)}" '
        f'font-family="monospace" font-size="12" fill="currentColor">{"".join(edges + boxes)}</svg>'
    )


def _edge(x0: int, top0: int, x1: int, top1: int) -> str:
    y0, y1, half = top0 + _HEIGHT // 2, top1 + _HEIGHT // 2, _GAP // 2
    # One that passes other components runs in the gap below its row.
    middle = f"V{top0 + _HEIGHT + half}H{x1 - half}" if x1 - x0 > _GAP else ""
    return f'<path d="M{x0} {y0}h{half}{middle}V{y1}H{x1}m-6 -4l6 4l-6 4" fill="none" stroke="{_PLAIN[1]}"/>'
