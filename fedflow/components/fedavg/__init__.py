"""FedAvg: trains any model that has the three methods of Flower's NumPyClient, and is installed as a plug-in."""

from dataclasses import replace

from fedflow.components.fedavg.parameters import Factory, FedAvgParameters
from fedflow.spec.errors import Remark
from fedflow.spec.module import Message, Module, Review, Usage
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid

_UPDATE = "the change to the weights, the number of examples and the model's metrics"


def model(
    name: str, factory: Factory, *, version: int = 1, summary: str | None = None, metrics: tuple[str, ...] = ()
) -> Module:
    """The `MODULE` of a plug-in that FedAvg can train.

    `factory(train, validate, config)` gives the object with the three methods. As "package.module:name" it is
    imported only by its tasks. `metrics` are those, beside the loss, that conditions and sweeps may name.
    """

    class ModelParameters(FedAvgParameters):
        installed = (name, factory)

    return replace(
        MODULE,
        name=name,
        summary=summary or "A model that FedAvg trains.",
        parameters=ModelParameters,
        version=version,
        metrics=("loss", *metrics),
        has_variants=False,
        variant_of=MODULE.name,
    )


def _review(usage: Usage) -> Review:
    roles, parties = [member.role for member in usage.parameters], len({member.party for member in usage.parameters})
    least = usage.agreed.min_sites
    if "train_data" not in usage.inputs:
        return _fault("", "connect train_data; to predict, save the weights with `fedflow model weights`")
    if roles.count("guest") != 1 or "host" not in roles:
        return _fault("", "training needs one guest and at least one host")
    if least and least > parties:
        return _fault("min_sites", f"is more than the {parties} parties that train")
    if not _is_masked(usage):
        return Review(notes=(Remark("secure_aggregation", "the guest sees each host's weights and metrics"),))
    if 2 in (parties, least):
        when = "with only two parties" if parties == 2 else "if only two parties are left"
        return Review(notes=(Remark("", f"{when}, each can work out the other's update"),))
    return Review()


def _fault(path: str, message: str) -> Review:
    return Review(faults=(Remark(path, message),))


def _is_masked(usage: Usage) -> bool:
    return bool(usage.agreed.secure_aggregation)


def _steps(usage: Usage) -> int:
    return int(usage.agreed.steps)


def _layout(model: Json) -> Grid:
    rows = [[name, dtype, str(tuple(shape))] for name, dtype, shape in model["layout"]]
    return Grid(name="weights", columns=["array", "type", "shape"], rows=rows)


MODULE = Module(
    name="FedAvg",
    summary="Trains a model of your own on rows that several parties hold, by securely averaging its weights.",
    parameters=FedAvgParameters,
    roles={"guest": "fedflow.components.fedavg.task:run_guest", "host": "fedflow.components.fedavg.task:run_host"},
    inputs=("train_data", "validate_data"),
    takes_model=True,
    data_outputs=0,
    gives_model=True,
    when_predicting="if_listed",
    metrics=("loss",),
    messages=(
        Message("start", "guest", "host", "column names, the weights to start from, and any metrics so far"),
        Message("mask_key", "host", "guest", "a fresh public key", _is_masked),
        Message("mask_keys", "guest", "host", "every member's fresh public key", _is_masked),
        Message(
            "masked_update",
            "host",
            "guest",
            f"the metrics' names, and masked values of which only the sum over all members can be read: {_UPDATE}",
            _is_masked,
            _steps,
            summed=True,
        ),
        Message(
            "update", "host", "guest", f"in the clear: {_UPDATE}", lambda u: not _is_masked(u), _steps, unmasked=True
        ),
        Message("mean", "guest", "host", "the new weights, and the mean of each metric", None, _steps, summed=True),
    ),
    agreed=tuple(name for name in FedAvgParameters.model_fields if name not in ("need_run", "model", "config")),
    review=_review,
    weights=_layout,
    has_variants=True,
)
