"""Hands on the model that the site found for this member."""

from fedflow.components.model_loader import ModelLoaderParameters
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


def run(context: Context, parameters: ModelLoaderParameters) -> None:
    if (model := context.read_model()) is None:
        raise TaskError("model_missing", f"{parameters.component_name} made no model for {context.member}")
    context.write_model(model)
    context.summarize(parameters.model_dump(exclude={"need_run"}, exclude_none=True))
