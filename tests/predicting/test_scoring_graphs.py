"""With made-up modules, because predicting may depend on nothing but their declarations."""

import io
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fedflow.spec.errors import Invalid
from fedflow.spec.module import Module, Parameters, TableName
from fedflow.spec.predicting import Trained, predict_dsl
from fedflow.spec.scoring import read_scoring, scoring_conf
from fedflow.store import scored_rows
from tests.spec import test_planning as planning
from tests.spec.test_planning import BOTH, DSL, VERSION, component, job, plan

CUT = Module("Cut", "", Parameters, BOTH, inputs=("data",), data_outputs=2, gives_model=True, when_predicting="bypass")
MODULES = {
    **planning.MODULES,
    "Cut": CUT,
    "Report": replace(planning.MODULES["Evaluation"], name="Report"),
    "Stats": Module("Stats", "", Parameters, BOTH, inputs=("data",), gives_model=True),
}
NEW = TableName("n", "new")


def trained(**components):
    documents = job(*((f"{DSL}.{name}", body) for name, body in components.items()))
    return Trained(VERSION, plan(documents, modules=MODULES).plan)


def scoring(model, wanted=None):
    return read_scoring(predict_dsl(model.plan, MODULES, None), model.plan, MODULES, wanted)


@pytest.mark.parametrize("listed", [None, ["scale", "cut", "fit"]])
def test_a_step_for_training_alone_is_bypassed_even_if_it_is_listed(listed):
    cut = {**component("Cut", data="scale.data"), "output": {"data": ["rest", "most"], "model": ["model"]}}
    fit = component("Fit", train_data="cut.most", validate_data="cut.rest")
    model = trained(cut=cut, fit=fit, score=component("Report", data="fit.data"))
    deployed = predict_dsl(model.plan, MODULES, listed)["components"]
    assert list(deployed) == ["reader", "scale", "fit"]
    assert deployed["fit"]["input"]["data"] == {"test_data": ["scale.data"]}


def test_side_branches_and_a_second_use_of_the_model_are_not_run():
    again = component("Fit", model="fit.model", test_data="scale.data")
    model = trained(stats=component("Stats", data="scale.data"), again=again)
    assert list(scoring(model).dsl["components"]) == ["reader", "scale", "fit"]


def test_one_of_several_models_must_be_chosen():
    model = trained(rival=component("Fit", train_data="reader.data"))
    with pytest.raises(Invalid, match=r"Several components write scores: .*rival"):
        scoring(model)
    with pytest.raises(Invalid, match='did you mean "rival"'):
        scoring(model, "rivl")
    assert list(scoring(model, "rival").dsl["components"]) == ["reader", "rival"]


def test_each_host_reads_the_table_given_for_it_and_a_forgotten_one_is_named():
    model = trained()
    found = scoring(model)
    with pytest.raises(Invalid, match=r"No table is given for host 3\."):
        scoring_conf(found, model.plan, VERSION, NEW, {2: NEW})
    conf = scoring_conf(found, model.plan, VERSION, NEW, {3: TableName("n", "three"), 2: TableName("n", "two")})
    reader = plan({"conf": conf, "dsl": found.dsl}, modules=MODULES, trained=model).plan.component("reader")
    assert {p.member.party: p.parameters["table"]["name"] for p in reader.parts} == {1: "new", 2: "two", 3: "three"}


def test_a_row_is_blamed_on_the_first_step_that_lacks_it(tmp_path, monkeypatch):
    monkeypatch.setattr(scored_rows, "_BATCH_ROWS", 2)
    paths = [tmp_path / name for name in ("input", "filter", "match", "model")]
    for path, ids in zip(paths, ("edcba", "abce", "abe", "ae"), strict=True):
        pq.write_table(pa.table({"key.1": list(ids), "score": list(map(ord, ids))}), path, row_group_size=2)
    target = io.BytesIO()
    scored_rows.write(paths[0], [(path, path.name) for path in paths[1:]], target)
    assert pq.ParquetFile(target).read().to_pydict() == {
        "key.1": list("edcba"),
        "score": [ord("e"), None, None, None, ord("a")],
        "not_scored": [None, "filter", "match", "model", None],
    }
