"""Connect a job's ModelLoaders to the job that they name.

That job becomes the plan's `trained_by`, and each loader gets a `trained` source, just as in a predict job. So every
site applies to it the same rules of initiator, grants, lineage, reuse and removal.
"""

from copy import deepcopy
from dataclasses import replace

from fedflow.components.model_loader import ModelLoaderParameters
from fedflow.scheduler.assign import kept_by
from fedflow.services.site import Site
from fedflow.services.trained import checkpoints
from fedflow.spec.errors import FedflowError, Invalid, Remark
from fedflow.spec.findings import show, unknown
from fedflow.spec.job import Job
from fedflow.spec.plan import MODEL_LOADER, Component, Json, Plan, Source
from fedflow.spec.planning import Planned
from fedflow.spec.states import State


def connect(site: Site, conf: Json, planned: Planned) -> tuple[Json, Planned]:
    """In the conf and the plan a tag gives way to its job's id, so no peer sees it and no rerun follows it."""
    plan, notes = planned.plan, list(planned.notes)
    for loader in [c for c in plan.components if c.module == MODEL_LOADER and c.runners]:
        wanted = ModelLoaderParameters.model_validate(next(part.parameters for part in loader.parts if part.run))
        job = _source_job(site, plan, loader, wanted)
        maker = _maker(site, job, plan, loader, wanted)
        step = _step(site, job, maker, loader, wanted)
        if step is not None and wanted.step_index is None:
            notes.append(Remark(_path(loader), f"loads the newest checkpoint of {maker.name}, at step {step}"))
        source = Source(component=maker.name, output=maker.model_output or "model", trained=True, checkpoint=step)
        parts = tuple(
            part.model_copy(
                update={
                    "run": part.run and part.member in maker.runners,
                    "parameters": {**(part.parameters or {}), "model_version": job.id},
                }
            )
            for part in loader.parts
        )
        connected = loader.model_copy(update={"model": source, "parts": parts})
        components = tuple(connected if c.name == loader.name else c for c in plan.components)
        plan = plan.model_copy(update={"components": components, "trained_by": job.id})
        conf = deepcopy(conf)
        _pin_version(conf.get("component_parameters"), loader.name, job.id)
    return conf, replace(planned, plan=plan, notes=tuple(notes))


def _source_job(site: Site, plan: Plan, loader: Component, wanted: ModelLoaderParameters) -> Job:
    try:
        job = checkpoints.training_job(site, wanted.model_version, wanted.model_id)
    except FedflowError as error:
        raise _refuse(loader, "model_version", str(error)) from error
    if job.plan.initiator != plan.initiator:
        problem = f"{job.plan.initiator} initiated job {job.id}, and only it can use that model"
    elif job.plan.job_type != "train":
        problem = f"job {job.id} is a predict job; its model was trained by job {job.plan.trained_by}"
    elif set(job.plan.members) != set(plan.members):
        problem = f"conf.role must list the members that trained the model: {', '.join(map(str, job.plan.members))}"
    elif not job.status.state.ended:
        problem = f"job {job.id} has the state {job.status.state}; wait for its end, or stop it"
    elif plan.trained_by not in (None, job.id):
        problem = f"this job already uses models of job {plan.trained_by}, and can draw on only one"
    else:
        return job
    raise _refuse(loader, "model_version", problem)


def _maker(site: Site, job: Job, plan: Plan, loader: Component, wanted: ModelLoaderParameters) -> Component:
    makers = {c.name: c for c in job.plan.components if c.module != MODEL_LOADER and c.runners}
    if (maker := makers.get(wanted.component_name)) is None:
        raise _refuse(loader, "component_name", unknown("component", wanted.component_name, makers))
    if wanted.model_alias not in (None, maker.model_output):
        raise _refuse(loader, "model_alias", f"{maker.name} has no model output {show(wanted.model_alias)}")
    for user in plan.components:
        is_model = user.model is not None and not user.model.trained and user.model.component == loader.name
        is_consulted = any(source.component == loader.name for source in user.consults)
        if (is_model and user.module != maker.module) or (
            is_consulted and maker.module not in site.modules[user.module].consults
        ):
            problem = f"{maker.name} made a model of {maker.module}, which {user.name} ({user.module}) cannot use"
            raise _refuse(loader, "component_name", problem)
    return maker


def _step(site: Site, job: Job, maker: Component, loader: Component, wanted: ModelLoaderParameters) -> int | None:
    """None for the final model. As in FATE, the newest checkpoint stands in for one that was never made."""
    finished = maker.model_output and job.status.steps[maker.name].state is State.SUCCESS
    if finished and wanted.step_index is None and wanted.step_name is None:
        return None
    if wanted.step_name not in (None, checkpoints.STEP_NAME):
        raise _refuse(loader, "step_name", f"every checkpoint is named {show(checkpoints.STEP_NAME)}; use step_index")
    held = [set(kept_by(site.home, job, maker.name, m).steps()) for m in maker.runners if job.hosts(m.party)]
    steps = sorted(set.intersection(*held)) if held else []
    if not steps or wanted.step_index not in (None, *steps):
        subject = f"{maker.name} of job {job.id}{'' if finished else ' made no final model, and'}"
        raise _refuse(loader, "step_index", f"{subject} {checkpoints.why_absent(steps, wanted.step_index)}")
    return steps[-1] if wanted.step_index is None else wanted.step_index


def _pin_version(block: object, loader: str, job_id: str) -> None:
    for key, value in block.items() if isinstance(block, dict) else ():
        if key == loader and isinstance(value, dict) and "model_version" in value:
            value["model_version"] = job_id
        _pin_version(value, loader, job_id)


def _path(loader: Component) -> str:
    return f"conf.component_parameters.common.{loader.name}"


def _refuse(loader: Component, parameter: str, problem: str) -> Invalid:
    return Invalid("That model cannot be loaded.", [Remark(f"{_path(loader)}.{parameter}", problem)])
