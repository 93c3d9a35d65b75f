"""Check and accept a sweep. The duty in `sweeps.py` submits its trials."""

import time
from typing import Any, Literal

from pydantic import Field

from fedflow.services.arguments import Arguments, Label
from fedflow.services.running import jobs
from fedflow.services.site import Site
from fedflow.spec import overrides
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.findings import Findings, show
from fedflow.spec.plan import MAX_PRIORITY
from fedflow.spec.sweep import Definition, Status, Sweep
from fedflow.spec.sweep_search import MAX_TRIALS, read_search
from fedflow.spec.sweep_space import ROOT, Axis
from fedflow.store import sweeps
from fedflow.store.jobs import new_id


class SweepDocument(Arguments):
    """What to try, what to measure, and when to end."""

    parameters: dict[str, Any] = Field(
        description='For each path, such as "lr.alpha", a list of values. A random search also takes '
        '{"uniform": [low, high]}, {"log_uniform": [low, high]} and {"integer": [low, high]}.'
    )
    search: Literal["grid", "random"] = "grid"
    trials: int | None = Field(None, strict=True, ge=1, le=MAX_TRIALS, description="Of a random search.")
    seed: int | None = Field(None, strict=True, ge=0, lt=2**53, description="Of a random search. By default 0.")
    maximize: str | None = Field(None, description='A metric, such as "evaluation.validate.auc".')
    minimize: str | None = None
    goal: str | None = Field(None, description='Ends the sweep early, such as "evaluation.validate.auc >= 0.99".')
    budget_seconds: float | None = Field(None, strict=True, gt=0, le=10**9, description="Counted from the submit.")
    max_running: int = Field(2, strict=True, ge=1, le=100, description="Trials that are queued or running at once.")
    max_failures: int | None = Field(10, strict=True, ge=1, description="This many failed trials end the sweep.")
    reuse: bool = Field(True, strict=True, description="Trials take over the outputs that their values do not change.")
    name: Label | None = Field(None, description="Unique among this site's sweeps. It stands for the sweep's id.")
    tags: tuple[Label, ...] = Field((), max_length=jobs.MAX_TAGS, description="Each trial's job gets them too.")
    priority: int = Field(0, strict=True, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="Of each trial's job.")


def submit(site: Site, conf: object, dsl: object | None, document: SweepDocument) -> tuple[Sweep, tuple[Remark, ...]]:
    """Gives the sweep, and notes. The conf must be a valid job as it stands."""
    base = jobs.check(site, conf, dsl)
    search = read_search(dict(document), base.documents.plan, site.modules, site.settings.party_id)
    found = Findings()
    for axis in search.axes:
        _check_axis(site, base, axis, found)
    if found.faults:
        raise found.refuse("The sweep")
    options = document.model_dump(include={"tags", "priority", "reuse"})
    definition = Definition(conf=base.documents.conf, dsl=base.documents.dsl, search=search, **options)
    with site.db.writing():
        now = time.time()
        sweep = Sweep(new_id(site.db, now), document.name, definition, Status(now))
        sweeps.insert(site.db, sweep)
    return sweep, (*base.notes, *found.notes)


def _check_axis(site: Site, base: jobs.Checked, axis: Axis, found: Findings) -> None:
    """Plans the conf with each value alone. A combination that is refused later is a failed trial."""
    documents, place, planned = base.documents, f"{ROOT}.{axis.path}", []
    names = [component.name for component in documents.plan.components]
    for value in axis.samples:
        try:
            checked = jobs.check(site, overrides.apply(documents.conf, {axis.path: value}, names, ROOT), documents.dsl)
        except Invalid as error:
            for fault in error.faults or [Remark(place, error.message)]:
                found.fault(place, fault.message if fault.path == place else f"with {show(value)}, {fault}")
            return
        planned.append(checked.documents.plan.components)
        for note in checked.notes:
            if note not in base.notes:
                found.note(place, note.message)
    if len(planned) > 1 and all(components == planned[0] for components in planned):
        found.fault(place, "no task of this job has that parameter, so every trial would be the same")
