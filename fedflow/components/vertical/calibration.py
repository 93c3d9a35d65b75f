"""Turns a classifier's margins into probabilities.

This is Platt's method ("Probabilistic outputs for support vector machines", 1999): a logistic regression of the label
on the margin. His softened labels keep the slope finite when the margin separates the classes.
"""

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.components.training.predictions import sigmoid

_STEPS = 100
_HALVINGS = 30


def calibrate(margins: Floats, labels: Floats) -> dict[str, float]:
    """The line for which sigmoid(slope * margin + intercept) fits the labels best."""
    positives = labels.sum()
    soft = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (len(labels) - positives + 2))
    centre, spread = float(margins.mean()), float(margins.std()) if np.ptp(margins) else 1.0
    columns = np.column_stack([(margins - centre) / spread, np.ones(len(margins))])

    def loss(line: Floats) -> float:
        return float(np.mean(np.logaddexp(0, columns @ line) - soft * (columns @ line)))

    line = np.array([0, np.log(soft.mean() / (1 - soft.mean()))])
    for _ in range(_STEPS):
        fitted, least = sigmoid(columns @ line), loss(line)
        newton = np.linalg.lstsq((columns.T * fitted * (1 - fitted)) @ columns, columns.T @ (fitted - soft))[0]
        trials = (line - newton / 2**halvings for halvings in range(_HALVINGS))
        better = next((trial for trial in trials if loss(trial) < least), None)
        if better is None:
            break
        line = better
    return {"slope": float(line[0] / spread), "intercept": float(line[1] - line[0] * centre / spread)}
