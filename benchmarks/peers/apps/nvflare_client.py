"""A client's script for NVFlare's FedAvg recipe."""

import sys

import nvflare.client as flare

from benchmarks.peers.work import train

if __name__ == "__main__":
    journal = sys.argv[1]
    flare.init()
    step = int(flare.get_site_name().removeprefix("site-"))
    while flare.is_running():
        trained = {name: train(weights, step, journal) for name, weights in flare.receive().params.items()}
        flare.send(flare.FLModel(params=trained))
