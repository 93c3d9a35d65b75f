"""The task of every role, also in the SSHE module. The package `vertical` says what each side learns."""

from fedflow.components.training.frame import run_learner
from fedflow.components.vertical.least_squares import LogisticRegression
from fedflow.components.vertical.parameters import CalibratedParameters
from fedflow.runtime.context import Context


def run(context: Context, parameters: CalibratedParameters) -> None:
    run_learner(LogisticRegression(context, parameters))
