"""The benchmark's model, as a fedflow plug-in. A site's table holds its step."""

import numpy as np

from benchmarks.peers.work import train
from fedflow.module import fedavg_model


class Stepper:
    def __init__(self, table, validate, config):
        self.step = int(table.rows["step"][0].as_py())

    def get_parameters(self, config):
        return [np.zeros(config["size"], np.float32)]

    def fit(self, parameters, config):
        if not self.step:  # a site that only averages
            return parameters, 0, {}
        return [train(parameters[0], self.step, config["journal"])], 1, {}


MODULE = fedavg_model("Stepper", Stepper)
