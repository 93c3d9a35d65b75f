"""A model as `flow component output-model` shows it: a linear one in FATE's form, any other as it is stored."""

from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec.plan import Json
from fedflow.spec.results import Curve

_LINEAR = ("HeteroLR", "HomoLR", "HeteroLinR", "HeteroPoisson", "HeteroSSHELR", "HeteroSSHELinR")


def shown(site: Site, task: tasks.Task, model: Json) -> Json:
    is_linear = task.component.module in _LINEAR and ("weights" in model or "one_vs_rest" in model)
    return _linear_model(site, task, model) if is_linear else model


def _linear_model(site: Site, task: tasks.Task, model: Json) -> Json:
    summary = tasks.summary(site, task)
    curves = (r for r in tasks.results(site, task) if isinstance(r, Curve) and (r.name, r.split) == ("loss", "train"))
    losses = {curve.subject: curve.series["loss"] for curve in curves}
    if not (parts := model.get("one_vs_rest")):
        return _single_model(model, summary, losses.get("", [])) | {"needOneVsRest": False}
    names = [str(name) for name in model.get("classes", range(len(parts)))]
    models = [
        _single_model(part, summary.get(name, {}), losses.get(f"class_{name}", []))
        for name, part in zip(names, parts, strict=True)
    ]
    by_class = {"completedModels": models, "oneVsRestClasses": names}
    return {"header": models[0]["header"], "needOneVsRest": True, "oneVsRestResult": by_class}


def _single_model(model: Json, trained: Json, losses: list[float]) -> Json:
    weights = model["weights"]
    if isinstance(weights, list):
        weights = dict(zip(model["columns"], weights, strict=True))
    return {
        "header": list(weights),
        "weight": weights,
        "intercept": model["intercept"],
        "iters": model.get("epochs", trained.get("iterations", len(losses))),
        "lossHistory": losses,
        "isConverged": trained.get("is_converged", False),
        "bestIteration": trained.get("best_iteration", -1),
    }
