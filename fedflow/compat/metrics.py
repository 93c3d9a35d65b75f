"""tracking/component: a task's results, as FATE's metrics. A split is a namespace, and each metric a list of pairs."""

from collections.abc import Iterable, Iterator

from flask import Response

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.compat.tracking import Place
from fedflow.services.callers import shown
from fedflow.services.site import Site
from fedflow.spec.plan import Json
from fedflow.spec.results import ConfusionMatrix, Curve, Result, Scores, Weights

_SERIES = {"true positive rate": "tpr", "false positive rate": "fpr"}


class Metric(Place):
    metric_namespace: str
    metric_name: str


def names(site: Site) -> Response:
    found = _metrics(site, envelope.read(Place))
    return envelope.success("success" if found else "no data", data={split: list(found[split]) for split in found})


def everything(site: Site) -> Response:
    found = _metrics(site, envelope.read(Place))
    return envelope.success("success" if found else "no data", data=found)


def one(site: Site) -> Response:
    given = envelope.read(Metric)
    if found := _metrics(site, given).get(given.metric_namespace, {}).get(given.metric_name):
        return envelope.success(**found)
    return envelope.success("no data", data=[], meta={})


def _metrics(site: Site, place: Place) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for result in shown.results(site, place.find(site)):
        for metric in _converted(result):
            found.setdefault(result.split, {})[metric["meta"]["name"]] = metric
    return found


def _converted(result: Result) -> Iterator[Json]:
    def metric(name: str, metric_type: str, pairs: Iterable[tuple[object, float]] = (), **meta: object) -> Json:
        name = "_".join(filter(None, [result.subject, name]))
        return {"data": list(pairs), "meta": {"name": name, "metric_type": metric_type, **meta}}

    if isinstance(result, Scores) and result.subject and result.name == "scores":
        yield metric("", "EVALUATION_SUMMARY", result.values.items())
    elif isinstance(result, Scores | Weights):
        yield metric(result.name, result.name.upper(), result.values.items())
    elif isinstance(result, Curve):
        metric_type = result.name.upper() + ("_EVALUATION" if result.subject else "")
        for label, values in result.series.items():
            name = result.name if len(result.series) == 1 else f"{result.name}_{_SERIES.get(label, label)}"
            axes = {"unit_name": result.x_label, "ordinate_name": result.y_label}
            yield metric(name, metric_type, zip(result.x, values, strict=True), curve_name=label, **axes)
    elif isinstance(result, ConfusionMatrix):
        name = result.name.replace("confusion_matrix", "confusion_mat")
        yield metric(name, "CONFUSION_MAT", labels=result.labels, counts=result.counts)
    else:
        yield metric(
            result.name, result.type.upper(), **result.model_dump(exclude={"name", "type", "subject", "split"})
        )


ROUTES: Routes = {
    ("POST", "tracking/component/metrics"): ("viewer", names),
    ("POST", "tracking/component/metric/all"): ("viewer", everything),
    ("POST", "tracking/component/metric_data"): ("viewer", one),
}
