"""A model whose every fit adds the mean of the site's column `x` to each weight, so that results are plain sums."""

import threading
from pathlib import Path

import numpy as np

from fedflow.module import fedavg_model


class Drifting:
    def __init__(self, train, validate, config):
        self.x = train.rows["x"].to_numpy()

    def get_parameters(self, config):
        return [np.zeros(config.get("size", 3), np.float32), np.array(0)]

    def fit(self, parameters, config):
        if config["server_round"] == config.get("fail_in"):
            raise RuntimeError("on purpose")
        if config["server_round"] == config.get("hang_in"):
            Path(config["sign"]).touch()
            threading.Event().wait(120)
        parameters[0] += self.x.mean()
        return [parameters[0], parameters[1] + 1], len(self.x), {"mu": config.get("proximal_mu", 0), "note": "mine"}

    def evaluate(self, parameters, config):
        return float(parameters[0][0]), len(self.x), {"x": self.x.mean()}


MODULE = fedavg_model("Drifting", Drifting)
