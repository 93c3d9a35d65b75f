"""The task of every role, also in the SSHE module. The package `vertical` says what each side learns."""

from fedflow.components.training.frame import run_learner
from fedflow.components.vertical.least_squares import LinearRegression
from fedflow.components.vertical.parameters import VerticalParameters
from fedflow.runtime.context import Context


def run(context: Context, parameters: VerticalParameters) -> None:
    run_learner(LinearRegression(context, parameters))
