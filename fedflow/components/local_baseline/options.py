"""The arguments of scikit-learn's LogisticRegression, as FATE's release of it (0.24) takes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from fedflow.spec.module import LOWER_CASE, NullMeansDefault

_SOLVERS_OF = {"l1": ("liblinear", "saga"), "elasticnet": ("saga",), "none": ("lbfgs", "newton-cg", "sag", "saga")}


class ModelOptions(NullMeansDefault):
    penalty: Literal["l1", "l2", "elasticnet", "none"] = Field("l2", description="The penalty on the weights.")
    C: float = Field(1.0, gt=0, description="The inverse of the penalty's strength.")
    l1_ratio: float | None = Field(None, ge=0, le=1, description="With elasticnet, the share of l1 in the penalty.")
    solver: Annotated[Literal["lbfgs", "liblinear", "newton-cg", "sag", "saga"], LOWER_CASE] = Field(
        "lbfgs", description="The optimizer."
    )
    dual: bool = Field(False, description="Whether liblinear solves the dual problem.")
    tol: float = Field(1e-4, ge=0, description="The solver's tolerance.")
    max_iter: int = Field(100, ge=0, lt=2**31, description="The largest number of iterations.")
    fit_intercept: bool = Field(True, description="Whether the model has an intercept.")
    intercept_scaling: float = Field(1, gt=0, description="With liblinear, raise it to penalize the intercept less.")
    class_weight: Literal["balanced"] | dict[str, NonNegativeFloat] | None = Field(
        None, description="A weight for each class, or balanced."
    )
    multi_class: Literal["auto", "ovr", "multinomial"] = Field(
        "auto", description="auto means multinomial for more than two classes, except with liblinear."
    )
    random_state: int | None = Field(None, ge=0, lt=2**32, description="Seeds the solver, in place of the job's seed.")
    n_jobs: int | None = Field(None, description="Changes no result. Ignored, with a note.")
    verbose: int = Field(0, description="Changes no result. Ignored, with a note.")
    warm_start: bool = Field(False, description="Changes no result. Ignored, with a note.")

    @field_validator("penalty", mode="before")
    @classmethod
    def _spell_penalty(cls, penalty: Any) -> str:
        return str(penalty).lower()

    @model_validator(mode="after")
    def _check_solver(self) -> Self:
        if self.solver not in (solvers := _SOLVERS_OF.get(self.penalty, (self.solver,))):
            raise ValueError(f"the penalty {self.penalty} needs another solver: {', '.join(solvers)}")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("the penalty elasticnet needs l1_ratio")
        if self.dual and (self.solver, self.penalty) != ("liblinear", "l2"):
            raise ValueError("dual needs the solver liblinear and the penalty l2")
        if (self.multi_class, self.solver) == ("multinomial", "liblinear"):
            raise ValueError("the solver liblinear cannot train with multi_class multinomial")
        return self
