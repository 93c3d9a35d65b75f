"""Federated averaging of any model.

From McMahan et al., "Communication-Efficient Learning of Deep Networks from Decentralized Data" (AISTATS 2017), with
the masks of Bonawitz et al. (CCS 2017).

1. The guest sends its column names and the weights to start from: its model's own, an earlier job's, or those of its
   checkpoint. With secure aggregation, the members also exchange fresh keys.
2. In each step every member evaluates the last round's weights, and then trains on them. Each host sends both
   results in one update.
3. The guest adds up the updates, moves the weights, and sends them back with the mean metrics.

The guest learns the sum of the updates or, without secure aggregation, each of them. Hosts learn the weights and the
mean metrics. Where hosts may be dropped, the guest saves every step before it answers: a step that was summed again
without one host would give that host's update away.
"""

from dataclasses import dataclass, field
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from fedflow.components.fedavg import strategy
from fedflow.components.fedavg.client import Arrays, Client, differing_shape
from fedflow.components.fedavg.parameters import FedAvgParameters
from fedflow.components.fedavg.updates import Total, Update, is_arrays
from fedflow.components.training.matrix import some_names
from fedflow.components.training.secure_sum import exchange_masks
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.model_file import ARRAYS
from fedflow.spec.plan import Json

Metric = tuple[int, str, str, FiniteFloat]  # round, split, name, value
_METRICS = TypeAdapter(list[Metric])
_COLUMNS = TypeAdapter(list[str])


@dataclass
class _State:
    columns: list[str]
    weights: Arrays
    step: int = 0  # the last that is done
    metrics: list[Metric] = field(default_factory=list)


def run_guest(context: Context, parameters: FedAvgParameters) -> None:
    if saved := context.checkpoints():
        checkpoint = context.load_checkpoint(saved[-1])
        state, moments = _State(**checkpoint["state"]), checkpoint["moments"]
        context.log.info("resuming from the checkpoint at step %d", state.step)
        client = _client(context, parameters, state.columns, "different_columns", "the checkpoint")
    else:
        client, state = _begin(context, parameters)
        moments = strategy.first_moments(parameters, state.weights)
    for host in context.hosts:
        context.send(host, "start", vars(state))
    masks = exchange_masks(context) if parameters.secure_aggregation else None
    _record(context, parameters, state, state.metrics)

    while state.step < parameters.steps:
        total = Total(_work(client, parameters, state), masks)
        for host in context.hosts:
            total.add(host, context.receive(host, _update_kind(parameters)))
        state.step += 1
        if trained := state.step <= parameters.num_rounds:
            strategy.advance(parameters, state.step, state.weights, moments, total.mean_changes())
        metrics = [(state.step - (split == "validate"), split, *metric) for split, *metric in total.metrics()]
        state.metrics += (metrics := _checked(_METRICS, metrics))
        if parameters.min_sites or context.checkpoint_due():
            context.save_checkpoint(state.step, {"state": vars(state), "moments": moments})
        for host in context.hosts:
            context.send(host, "mean", {"weights": state.weights if trained else [], "metrics": metrics})
        _record(context, parameters, state, metrics)
    _finish(context, parameters, state)


def run_host(context: Context, parameters: FedAvgParameters) -> None:
    match context.receive(context.guest, "start"):
        case {"columns": columns, "weights": weights, "step": int(step), "metrics": metrics} if is_arrays(weights):
            state = _State(_checked(_COLUMNS, columns), weights, step, _checked(_METRICS, metrics))
        case _:
            raise TaskError("bad_message", f"{context.guest} did not send weights to start from")
    masks = exchange_masks(context) if parameters.secure_aggregation else None
    client = _client(context, parameters, state.columns, "different_columns", str(context.guest))
    _record(context, parameters, state, state.metrics)

    while state.step < parameters.steps:
        context.send(context.guest, _update_kind(parameters), _work(client, parameters, state).message(masks))
        state.step += 1
        due = state.weights if state.step <= parameters.num_rounds else []
        match context.receive(context.guest, "mean"):
            case {"weights": weights, "metrics": metrics} if is_arrays(weights) and not differing_shape(weights, due):
                state.weights = weights or state.weights
                state.metrics += (metrics := _checked(_METRICS, metrics))
            case _:
                raise TaskError("bad_message", f"{context.guest} did not send the mean weights")
        _record(context, parameters, state, metrics)
    _finish(context, parameters, state)


def _begin(context: Context, parameters: FedAvgParameters) -> tuple[Client, _State]:
    earlier = context.read_model()
    columns = earlier["columns"] if earlier else context.read("train_data").rows.column_names[1:]
    client = _client(context, parameters, columns, "different_from_model", "the model to start from")
    weights = client.first_weights()
    if earlier:
        own, weights = weights, [array.copy() for array in earlier[ARRAYS].values()]
        if difference := differing_shape(weights, own):
            raise TaskError("bad_parameters", f"the model to start from does not fit this config: {difference}")
    return client, _State(columns, weights)


def _client(context: Context, parameters: FedAvgParameters, columns: list[str], code: str, whose: str) -> Client:
    """Every site's model sees the same columns in the same order, or their weights would not mean the same."""

    def ordered(table: Table) -> Table:
        own = table.rows.column_names[1:]
        if sorted(own) != sorted(columns):
            sides = ((whose, set(columns) - set(own)), ("the table", set(own) - set(columns)))
            found = ", and ".join(f"only {side} has {some_names(sorted(only))}" for side, only in sides if only)
            raise TaskError(code, f"the columns differ: {found}")
        return table.with_rows(table.rows.select([table.id_column, *columns]))

    train = ordered(context.read("train_data"))
    validate = next(map(ordered, context.read_all("validate_data").values()), train)
    return Client(parameters, train, validate, context.seed)


def _work(client: Client, parameters: FedAvgParameters, state: _State) -> Update:
    done = state.step
    measured = {"validate": client.evaluate(state.weights, done)} if parameters.evaluates(done) else {}
    if done == parameters.num_rounds:
        return Update(state.weights, [], measured)
    fitted, trained = client.fit(state.weights, done + 1)
    return Update(state.weights, fitted, {"train": trained, **measured})


def _update_kind(parameters: FedAvgParameters) -> str:
    return "masked_update" if parameters.secure_aggregation else "update"


def _checked(kind: TypeAdapter[Any], value: Any) -> Any:
    try:
        return kind.validate_python(value)
    except ValidationError as error:
        raise TaskError("bad_message", f"a message is malformed: {error.errors()[0]['msg']}") from error


def _record(context: Context, parameters: FedAvgParameters, state: _State, metrics: list[Metric]) -> None:
    for number, split, name, value in metrics:
        context.log_metric(name, number, value, split=split, per="round")
    if parameters.keep_every and 0 < state.step <= parameters.num_rounds and state.step % parameters.keep_every == 0:
        context.keep_model(state.step, _model(state, state.step))


def _finish(context: Context, parameters: FedAvgParameters, state: _State) -> None:
    context.write_model(_model(state, parameters.num_rounds))
    last: dict[str, dict[str, float]] = {}
    for _, split, name, value in state.metrics:
        last.setdefault(split, {})[name] = value
    parties = sorted({member.party for member in context.members})
    context.summarize({"rounds": parameters.num_rounds, "parties": parties, **last})


def _model(state: _State, rounds: int) -> Json:
    arrays = {f"arr_{index}": array for index, array in enumerate(state.weights)}  # as `numpy.savez` names them
    layout = [[name, array.dtype.name, list(array.shape)] for name, array in arrays.items()]
    return {"columns": state.columns, "rounds": rounds, "layout": layout, ARRAYS: arrays}
