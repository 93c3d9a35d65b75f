"""The metrics of each kind of prediction, and FATE's other spellings of them."""

from typing import Literal

Objective = Literal["binary", "multi", "regression"]

ERRORS = ("mean_absolute_error", "mean_squared_error", "median_absolute_error", "root_mean_squared_error")
SCORES: dict[Objective, tuple[str, ...]] = {
    "binary": ("auc", "ks", "accuracy", "precision", "recall", "f1_score"),
    "multi": ("accuracy", "precision", "recall", "f1_score"),
    "regression": ("explained_variance", *ERRORS, "r2_score"),
}
CHARTS: dict[Objective, tuple[str, ...]] = {
    "binary": ("roc", "lift", "gain", "confusion_mat", "psi", "quantile_pr"),
    "multi": ("confusion_mat",),
    "regression": (),
}
ALL_SCORES = (*SCORES["binary"], *SCORES["regression"])
_ALIASES = {
    **dict.fromkeys(("l1", "mae", "regression_l1"), "mean_absolute_error"),
    **dict.fromkeys(("l2", "mse", "regression_l2", "regression"), "mean_squared_error"),
    **dict.fromkeys(("l2_root", "rmse"), "root_mean_squared_error"),
    "r2": "r2_score",
    "acc": "accuracy",
}


def spell(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())
