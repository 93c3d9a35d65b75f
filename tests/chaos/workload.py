"""The tables and jobs of a chaos run. Jobs come from a few recipes, so that each needs only one run without faults."""

import itertools
import random
from typing import NamedTuple

from tests.sites import probe_job

_SHARES = {"Probe": 9, "Intersection": 4, "HomoLR": 5, "HeteroLR": 2}
_TRANSFORM = ("transform", "DataTransform", "data")
_MATCH = ("match", "Intersection", "data")
# Each component's name, module and input port, after a Reader.
_CHAINS = {
    "Intersection": [_MATCH],
    "HomoLR": [_TRANSFORM, ("train", "HomoLR", "train_data")],
    "HeteroLR": [_TRANSFORM, _MATCH, ("train", "HeteroLR", "train_data")],
}
# Each job draws a seed of its own, for the first weights and the batches. These make the result independent of it.
_TRAINING = {"tol": 0, "learning_rate": 0.05, "init_param": {"random_seed": 7}}
_TRAINERS = {
    "HomoLR": {**_TRAINING, "max_iter": 60, "batch_size": 50, "shuffle": False},
    "HeteroLR": {**_TRAINING, "max_iter": 4, "batch_size": -1},
}


class Recipe(NamedTuple):
    module: str
    guest: int
    hosts: tuple[int, ...]

    @property
    def parties(self):
        return (self.guest, *self.hosts)


def draw(count, parties, seed):
    """Modules and initiators come in turn, so that a short run has them all. A third of the jobs have two hosts."""
    chance = random.Random(f"jobs {seed}")
    rest = [module for module, share in _SHARES.items() for _ in range(share - 1)]
    modules = itertools.cycle([*_SHARES, *chance.sample(rest, len(rest))])
    recipes = []
    for index, module in zip(range(count), modules, strict=False):
        guest = parties[index % len(parties)]
        others = [party for party in parties if party != guest]
        recipes.append(Recipe(module, guest, tuple(others) if chance.random() < 1 / 3 else (chance.choice(others),)))
    return recipes


def table(party):
    """Each party has its own values, and its own part of the ids, so a message that goes astray changes the result."""
    chance = random.Random(party)
    rows = [(row, chance.gauss(), chance.gauss()) for row in sorted(chance.sample(range(150), 120))]
    return "\n".join(["id,y,a,b", *(f"row{row},{int(a + chance.gauss() > 0)},{a},{b}" for row, a, b in rows)])


def documents(recipe):
    """The conf and the DSL."""
    conf, dsl = probe_job(recipe.guest, recipe.hosts, length=2, rounds=20, bytes=20_000, seconds=0.2)
    if recipe.module == "Probe":
        return conf, dsl
    components, earlier = {"reader": {"module": "Reader", "output": {"data": ["data"]}}}, "reader"
    for name, module, port in _CHAINS[recipe.module]:
        outputs = {"data": ["data"]} if module == "Intersection" else {"data": ["data"], "model": ["model"]}
        components[name] = {"module": module, "input": {"data": {port: [f"{earlier}.data"]}}, "output": outputs}
        earlier = name
    conf["component_parameters"] = parameters = {
        "common": {"reader": {"table": {"namespace": "chaos", "name": "rows"}}}
    }
    if recipe.module in _TRAINERS:
        parameters["common"] |= {"transform": {"with_label": recipe.module == "HomoLR"}}
        parameters["common"] |= {"train": _TRAINERS[recipe.module]}
        parameters["role"] = {"guest": {"0": {"transform": {"with_label": True}}}}
    return conf, {"components": components}
