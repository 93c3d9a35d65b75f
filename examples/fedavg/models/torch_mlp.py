"""A PyTorch classifier with one hidden layer, for FedAvg. It applies FedProx's term if the job asks for it."""

import numpy as np
import torch
from torch import nn


def as_tensors(table, label):
    features = table.rows.select([name for name in table.features if name != label])
    x = np.column_stack([column.to_numpy() for column in features.columns])
    return torch.tensor(x, dtype=torch.float32), torch.tensor(table.rows[label].to_numpy(), dtype=torch.int64)


class TorchMlp:
    def __init__(self, train, validate, config):
        torch.manual_seed(config["seed"])
        self.train, self.validate = (as_tensors(table, config.get("label", "y")) for table in (train, validate))
        width, hidden, classes = self.train[0].shape[1], config.get("hidden", 16), config.get("classes", 2)
        self.net = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def get_parameters(self, config):
        return [value.numpy() for value in self.net.state_dict().values()]

    def set_parameters(self, parameters):
        self.net.load_state_dict(dict(zip(self.net.state_dict(), map(torch.from_numpy, parameters), strict=True)))

    def fit(self, parameters, config):
        self.set_parameters(parameters)
        start = [weight.detach().clone() for weight in self.net.parameters()]
        optimizer = torch.optim.SGD(self.net.parameters(), lr=config.get("learning_rate", 0.1))
        x, y = self.train
        torch.manual_seed(config["seed"] + config["server_round"])  # so that a resumed job draws the same batches
        for _ in range(config.get("epochs", 1)):
            for batch in torch.randperm(len(y)).split(config.get("batch_size", 32)):
                loss = nn.functional.cross_entropy(self.net(x[batch]), y[batch])
                if mu := config.get("proximal_mu"):
                    pairs = zip(self.net.parameters(), start, strict=True)
                    loss = loss + mu / 2 * sum((now - before).square().sum() for now, before in pairs)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        return self.get_parameters(config), len(y), {}

    @torch.no_grad()
    def evaluate(self, parameters, config):
        self.set_parameters(parameters)
        x, y = self.validate
        logits = self.net(x)
        accuracy = (logits.argmax(1) == y).float().mean().item()
        return nn.functional.cross_entropy(logits, y).item(), len(y), {"accuracy": accuracy}
