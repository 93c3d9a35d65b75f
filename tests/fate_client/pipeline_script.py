"""A script as FATE's users write them. Runs under the client's Python, and leaves what it saw in seen.json."""

import json
from pathlib import Path

from pipeline.backend.pipeline import PipeLine
from pipeline.component import DataTransform, Evaluation, FeatureScale, HeteroLR, HomoLR, Intersection, Reader
from pipeline.interface import Data
from pipeline.runtime.entity import JobParameters

PARTIES = {"guest": 9999, "host": 10000}
LR = {"max_iter": 5, "learning_rate": 0.15, "optimizer": "sgd", "init_param": {"init_method": "zeros"}}


def new_pipeline():
    return PipeLine().set_initiator(role="guest", party_id=9999).set_roles(**PARTIES, arbiter=10000)


def reader(name, **tables):
    component = Reader(name=name)
    for role, table in tables.items():
        party = component.get_party_instance(role=role, party_id=PARTIES[role])
        party.component_param(table={"namespace": "script", "name": table})
    return component


def chain(pipeline, *components):
    pipeline.add_component(components[0])
    for earlier, component in zip(components, components[1:]):  # noqa: B905, RUF007
        slot = "train_data" if component.name == "lr" else "data"
        pipeline.add_component(component, data=Data(**{slot: earlier.output.data}))
    return pipeline.compile()


uploads = new_pipeline()
for name in ("guest", "host", "new_guest"):
    uploads.add_upload_data(str(Path(f"{name}.csv").resolve()), table_name=name, namespace="script", partition=4)
uploads.upload(drop=1)

transform = DataTransform(name="transform")
transform.get_party_instance(role="guest", party_id=9999).component_param(with_label=True)
transform.get_party_instance(role="host", party_id=10000).component_param(with_label=False)
steps = [transform, Intersection(name="intersection"), FeatureScale(name="scale"), HeteroLR(name="lr", **LR)]
vertical = chain(new_pipeline(), reader("reader", guest="guest", host="host"), *steps, Evaluation(name="evaluation"))
vertical.fit(JobParameters(task_cores=1))

vertical.deploy_component(steps)
predicting = PipeLine()
new_rows = reader("reader", guest="new_guest", host="host")
predicting.add_component(new_rows)
predicting.add_component(vertical, data=Data(predict_input={vertical.transform.input.data: new_rows.output.data}))
predicting.predict()

horizontal = chain(
    new_pipeline(),
    reader("reader", guest="guest", host="new_guest"),
    DataTransform(name="transform", with_label=True),
    HomoLR(name="lr", **LR),
)
horizontal.fit()

seen = {
    "summary": vertical.get_component("lr").get_summary(),
    "model": vertical.get_component("lr").get_model_param(),
    "evaluation": vertical.get_component("evaluation").get_summary(),
    "table": vertical.get_component("lr").get_output_data_table(),
    "trained": vertical.get_component("lr").get_output_data().to_dict("records"),
    "predicted": predicting.get_component("lr").get_output_data().to_dict("records"),
    "horizontal": horizontal.get_component("lr").get_summary(),
}
Path("seen.json").write_text(json.dumps(seen))
