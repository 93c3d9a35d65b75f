"""Find the jobs that a user means: by name, by id or a unique start or end of one, by state, tag, sweep or model."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.findings import show
from fedflow.spec.ids import JOB_ID, LABEL
from fedflow.spec.states import State
from fedflow.spec.sweep import Sweep
from fedflow.store import deployments, history, labels, model_tags, sweeps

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


def model_version(site: Site, reference: str) -> tuple[str, deployments.Deployment | None]:
    """The version that a model tag points at, or else the reference itself; and its deployment, if it is one."""
    tag = model_tags.find(site.db, reference) if re.fullmatch(LABEL, reference) else None
    version = tag.version if tag else reference
    return version, deployments.find(site.db, version) if re.fullmatch(JOB_ID, version) else None


def sweep(site: Site, reference: str) -> Sweep:
    """By its id or name."""
    if re.fullmatch(f"{JOB_ID}|{LABEL}", reference) and (found := sweeps.find(site.db, reference)):
        return found
    raise NotFound(f"There is no sweep {show(reference)} at this site.")


def select(
    site: Site, references: Sequence[str], states: Collection[State], tag: str | None, in_sweep: str | None = None
) -> Selection:
    """The jobs that meet all that is given, oldest first where they are not listed."""
    if not (references or states or tag) and in_sweep is None:
        raise Invalid("Say which jobs: by `jobs`, `states`, `tag` or `sweep`.")
    listed, unknown = [], {}
    for reference in references:
        try:
            listed.append(resolve(site, reference))
        except (Invalid, NotFound) as error:
            unknown[reference] = error.message
    groups = [listed] if references else []
    if states or tag:
        groups.append(history.ids(site.db, history.Search(states, tag=tag, descending=False)))
    if in_sweep is not None:
        groups.append(sweeps.job_ids(site.db, sweep(site, in_sweep).id))
    chosen = set(groups[0]).intersection(*groups[1:])
    return Selection(tuple(job_id for job_id in dict.fromkeys(groups[0]) if job_id in chosen), unknown)
