"""The Flower app: its server's half and its clients'."""

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

from benchmarks.peers.work import train

server, client = ServerApp(), ClientApp()


@server.main()
def average(grid, context):
    first = ArrayRecord([np.zeros(context.run_config["size"], np.float32)])
    FedAvg(fraction_evaluate=0.0).start(grid, first, num_rounds=context.run_config["rounds"])


@client.train()
def fit(message, context):
    (weights,) = message.content["arrays"].to_numpy_ndarrays()
    trained = train(weights, context.node_config["step"], context.run_config["journal"])
    content = RecordDict({"arrays": ArrayRecord([trained]), "metrics": MetricRecord({"num-examples": 1})})
    return Message(content, reply_to=message)
