"""Find the jobs that a user means: by name, by id or a unique start or end of one, by state or by tag."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.findings import show
from fedflow.spec.ids import LABEL
from fedflow.spec.states import State
from fedflow.store import history, labels

_SHOWN = 3


@dataclass(frozen=True)
class Selection:
    ids: tuple[str, ...]
    unknown: dict[str, str]  # each reference that names no one job, and why


def resolve(site: Site, reference: str) -> str:
    """The job's id."""
    if re.fullmatch(r"[0-9]{1,25}", reference):
        found = history.ids_with(site.db, reference, _SHOWN + 1)
        if len(found) == 1:
            return found[0]
        if found:
            some = ", ".join(found[:_SHOWN]) + (" and more" if len(found) > _SHOWN else "")
            raise Invalid(f"Several jobs' ids start or end with {reference}: {some}. Give more digits.")
    elif re.fullmatch(LABEL, reference) and (job_id := labels.named(site.db, reference)):
        return job_id
    raise NotFound(f"There is no job {show(reference)} at this site.")


def select(site: Site, references: Sequence[str], states: Collection[State], tag: str | None) -> Selection:
    """The jobs that meet all that is given, oldest first where they are not listed."""
    if not (references or states or tag):
        raise Invalid("Say which jobs: by `jobs`, `states`, `tag` or `sweep`.")
    listed: dict[str, None] = {}
    unknown = {}
    for reference in references:
        try:
            listed[resolve(site, reference)] = None
        except (Invalid, NotFound) as error:
            unknown[reference] = error.message
    if not (states or tag):
        return Selection(tuple(listed), unknown)
    matching = history.ids(site.db, history.Search(states, tag=tag, descending=False))
    return Selection(tuple(job_id for job_id in matching if not references or job_id in listed), unknown)
