"""FedAvg on NVFlare's Collaboration API."""

import numpy as np
from nvflare.collab import collab

from benchmarks.peers.work import train


class Server:
    def __init__(self, rounds, size):
        self.rounds, self.size = rounds, size

    @collab.main
    def average(self):
        weights = np.zeros(self.size, np.float32)
        for _ in range(self.rounds):
            (_, first), (_, second) = collab.clients.fit(weights)
            weights = (first + second) / 2
        np.save("weights.npy", weights)


class Client:
    def __init__(self, journal):
        self.journal = journal

    @collab.publish
    def fit(self, weights):
        return train(weights, int(collab.site_name.removeprefix("site-")), self.journal)
