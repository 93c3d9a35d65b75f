"""FedAvg's parameters, under Flower's names where it has them."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from fedflow.spec.module import Parameters
from fedflow.spec.plan import Name, Quorum

Factory = Callable[..., Any] | str
_ADAM = ("eta", "beta_1", "beta_2", "tau")


class FedAvgParameters(Parameters):
    installed: ClassVar[tuple[str, Factory] | None] = None  # a model's name and factory; set by `fedavg_model`

    model: Name | None = Field(None, description="The name of a model that every site has as a plug-in.")
    config: dict[str, JsonValue] = Field(
        default_factory=dict, description="Passed to the model and its methods. It may differ between parties."
    )
    num_rounds: int = Field(10, ge=1, le=100_000, description="How many times the sites train and average.")
    evaluate_every: int = Field(1, ge=0, description="Rounds between evaluations. The last always has one; 0 is none.")
    keep_every: int = Field(0, ge=0, description="Rounds between models that are kept for ModelLoader; 0 is none.")
    secure_aggregation: bool = Field(True, description="Whether updates are masked, so that only their sum is read.")
    proximal_mu: float | None = Field(None, ge=0, description="FedProx: given to `fit`, which must apply it.")
    strategy: Literal["fedavg", "fedadam"] = Field("fedavg", description="How the mean update moves the weights.")
    eta: float = Field(0.1, gt=0, description="FedAdam's learning rate.")
    beta_1: float = Field(0.9, ge=0, lt=1, description="FedAdam's decay of the first moment.")
    beta_2: float = Field(0.99, ge=0, lt=1, description="FedAdam's decay of the second moment.")
    tau: float = Field(1e-9, gt=0, description="FedAdam's degree of adaptivity.")
    min_sites: int | None = Field(
        None, ge=2, description="Drop lost hosts while this many parties remain, the guest included. By default, none."
    )
    dropout_seconds: float = Field(60, ge=1, description="How long a site may be unreachable before it is dropped.")

    @field_validator("model")
    @classmethod
    def _is_this_model(cls, name: str | None) -> str | None:
        if cls.installed and name not in (None, cls.installed[0]):
            raise ValueError(f"the component trains {cls.installed[0]}; name one model, under common only")
        return name

    @field_validator("config")
    @classmethod
    def _leaves_room(cls, config: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(config.keys() & {"server_round", "proximal_mu"}):
            raise ValueError(f"FedAvg sets {taken[0]} itself; leave it out of config")
        return config

    @model_validator(mode="after")
    def _uses_what_is_given(self) -> Self:
        if self.strategy != "fedadam" and (unused := [name for name in _ADAM if name in self.model_fields_set]):
            raise ValueError(f"{unused[0]} is FedAdam's; set strategy to fedadam, or leave it out")
        if self.min_sites is None and "dropout_seconds" in self.model_fields_set:
            raise ValueError("dropout_seconds needs min_sites")
        return self

    @property
    def steps(self) -> int:
        """Each evaluates the round before it, so the last round's evaluation takes one more."""
        return self.num_rounds + bool(self.evaluate_every)

    def evaluates(self, number: int) -> bool:
        every = self.evaluate_every
        return bool(every and number) and (number % every == 0 or number == self.num_rounds)

    def quorum(self) -> Quorum | None:
        return None if self.min_sites is None else Quorum(parties=self.min_sites, patience=self.dropout_seconds)
