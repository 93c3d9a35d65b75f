"""ModelLoader: brings an earlier job's model, or one of its checkpoints, into a job."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from fedflow.spec.module import Module, NullMeansDefault, Parameters
from fedflow.spec.plan import MODEL_LOADER, Name


class ModelLoaderParameters(NullMeansDefault, Parameters):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str | None = Field(None, description="If given, the version must belong to it.")
    model_version: str = Field(description="The id of a training job, a deployed version or a model tag.")
    component_name: Name = Field(description="The component of that job which made the model.")
    model_alias: Name | None = Field(None, description="If given, it must be the name of that component's model.")
    step_index: int | None = Field(None, ge=0, description="Load this checkpoint instead of the final model.")
    step_name: str | None = Field(None, description="Load the newest checkpoint of this name instead.")

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        if sum(value is not None for value in (self.model_alias, self.step_index, self.step_name)) > 1:
            raise ValueError("give at most one of model_alias, step_index and step_name")
        return self


MODULE = Module(
    name=MODEL_LOADER,
    summary="Brings in each member's own share of an earlier job's model, or of one of its checkpoints.",
    parameters=ModelLoaderParameters,
    roles=dict.fromkeys(("guest", "host"), "fedflow.components.model_loader.task:run"),
    needs_input=False,
    data_outputs=0,
    gives_model=True,
    when_predicting="bypass",
    agreed=("model_id", "model_version", "component_name", "model_alias", "step_index", "step_name"),
)
