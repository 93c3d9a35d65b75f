"""Two parties' seeded rows about mostly the same people. The label depends on both parties' columns."""

import numpy as np

GUEST_IDS, HOST_IDS = range(200), range(20, 230)
SHARED_IDS = {f"p{number}" for number in set(GUEST_IDS) & set(HOST_IDS)}
_X = np.random.default_rng(7).normal(size=(230, 4)).round(3)
LABELS = {f"p{number}": int(row @ [1, -1, 2, 0] > 0) for number, row in enumerate(_X)}
GUEST = "id,y,g0,g1\n" + "".join(f"p{n},{LABELS[f'p{n}']},{_X[n, 0]},{_X[n, 1]}\n" for n in GUEST_IDS)
HOST = "id,h0,h1\n" + "".join(f"p{n},{_X[n, 2]},{_X[n, 3]}\n" for n in HOST_IDS)


def training():
    """The conf and DSL of a vertical regression on demo.guest and demo.host."""
    modules = {
        "transform": "DataTransform",
        "intersection": "Intersection",
        "lr": "HeteroLR",
        "evaluation": "Evaluation",
    }
    components = {"reader": {"module": "Reader", "output": {"data": ["data"]}}}
    for name, module in modules.items():
        source = {"train_data" if name == "lr" else "data": [f"{list(components)[-1]}.data"]}
        output = {"data": ["data"]} | ({"model": ["model"]} if name in ("transform", "lr") else {})
        components[name] = {"module": module, "input": {"data": source}, "output": output}
    own = {
        role: {"0": {"reader": {"table": {"namespace": "demo", "name": role}}, "transform": {"with_label": labelled}}}
        for role, labelled in (("guest", True), ("host", False))
    }
    lr = {"max_iter": 4, "init_param": {"init_method": "zeros"}, "callback_param": {"callbacks": ["ModelCheckpoint"]}}
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": 9999},
        "role": {"guest": [9999], "host": [10000], "arbiter": [10000]},
        "component_parameters": {"common": {"lr": lr}, "role": own},
    }
    return conf, {"components": components}
