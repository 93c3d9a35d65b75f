"""Divide scikit-learn's breast-cancer data between a guest and a host."""

import csv
import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# The measures that say nothing of a nucleus's size or dents. They are weak alone, so the guest has a need for a host.
GUEST_COLUMNS = ("mean_texture", "mean_smoothness", "mean_symmetry", "mean_fractal_dimension")
_UNSHARED = 45  # patients that each party has and the other lacks
_HELD_OUT = 0.3


@dataclass(frozen=True)
class Share:
    """One party's table."""

    patients: NDArray[np.int64]
    columns: list[str]
    values: NDArray[np.float64]
    labels: NDArray[np.int64] | None

    def as_csv(self) -> io.BytesIO:
        header, rows = self.columns, self.values.tolist()
        if self.labels is not None:
            header, rows = ["y", *header], [[y, *row] for y, row in zip(self.labels.tolist(), rows, strict=True)]
        text = io.StringIO()
        named = ([f"patient-{patient:03}", *row] for patient, row in zip(self.patients, rows, strict=True))
        csv.writer(text).writerows([["id", *header], *named])
        return io.BytesIO(text.getvalue().encode())


Shares = dict[str, dict[str, Share]]  # by role, then "train" or "held_out"


def divide() -> Shares:
    data = load_breast_cancer()
    names = [str(name).replace(" ", "_") for name in data.feature_names]
    malignant = (data.target_names[data.target] == "malignant").astype(np.int64)
    generator = np.random.default_rng(0)
    order = generator.permutation(len(malignant))
    held_out = generator.random(len(malignant)) < _HELD_OUT

    def share(patients: NDArray[np.int64], guest: bool) -> Share:
        picked = [index for index, name in enumerate(names) if (name in GUEST_COLUMNS) == guest]
        columns = [names[index] for index in picked]
        return Share(patients, columns, data.data[patients][:, picked], malignant[patients] if guest else None)

    return {
        role: {
            "train": share(patients[~held_out[patients]], role == "guest"),
            "held_out": share(patients[held_out[patients]], role == "guest"),
        }
        for role, patients in (("guest", order[:-_UNSHARED]), ("host", order[_UNSHARED:][::-1]))
    }


def shared(shares: Shares, split: str) -> NDArray[np.bool_]:
    """Which of the guest's rows the host has too."""
    return np.isin(shares["guest"][split].patients, shares["host"][split].patients)


def guest_alone(shares: Shares) -> float:
    """The AUC of a model trained on all the guest's own training rows, on the held-out rows that the job scores."""
    train, held_out, both = shares["guest"]["train"], shares["guest"]["held_out"], shared(shares, "held_out")
    assert held_out.labels is not None
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train.values, train.labels)
    return float(roc_auc_score(held_out.labels[both], model.decision_function(held_out.values[both])))
