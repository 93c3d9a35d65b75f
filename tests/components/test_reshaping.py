"""LabelTransform, Union, ColumnExpand, FeatureImputation and the one-hot encoders."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from fedflow.components import column_expand, feature_imputation, homo_one_hot, label_transform, one_hot, union
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

MEMBERS = GUEST, HOST, OTHER = Member("guest", 1), Member("host", 2), Member("host", 3)


def table(ids=None, **columns):
    ids = list(ids or map(str, range(len(next(iter(columns.values()))))))
    return Table(pa.table({"id": ids, **columns}), next((name for name in ("y", "label") if name in columns), None))


def alone(module, data, model=None, **parameters):
    return run_in_memory(module.MODULE, {GUEST: Given(parameters, {"data": data}, model)}).produced[GUEST]


def together(module, tables, **parameters):
    members = {member: Given(parameters, {"data": data}) for member, data in zip(MEMBERS, tables, strict=False)}
    done = run_in_memory(module.MODULE, members)
    parsed = module.MODULE.parameters.model_validate(parameters)
    usage = Usage(dict.fromkeys(members, parsed), frozenset({"data"}), has_model=False)
    declared = {(m.kind, m.sender, m.receiver) for m in module.MODULE.messages if not m.when or m.when(usage)}
    assert {(sent.kind, sent.sender.role, sent.receiver.role) for sent in done.transcript} == declared
    return done


def columns(produced):
    return {name: values for name, values in produced.tables[0].rows.to_pydict().items() if name != "id"}


@pytest.mark.parametrize(
    ("labels", "encoder", "expected"),
    [
        (["no", "yes", "no"], None, [0, 1, 0]),
        ([10, 9, -1], None, [2, 1, 0]),
        ([1.0, 0.0, 5.0], {"0": 1, "1": 0}, [0, 1, 5]),
        ([1, 0, 1], {"1": "bad"}, ["bad", "0", "bad"]),
    ],
)
def test_labels_get_their_new_values_again_from_the_model(labels, encoder, expected):
    trained = alone(label_transform, table(y=labels), label_encoder=encoder)
    assert columns(trained) == columns(alone(label_transform, table(y=labels), trained.model)) == {"y": expected}


def test_predictions_are_named_back():
    model = alone(label_transform, table(y=["good", "bad"]), label_encoder={"good": 0, "bad": 1}).model
    scored = table(label=[1, None], predict_result=[0, 1], predict_detail=['{"0": 0.75, "1": 0.25}'] * 2)
    back = columns(alone(label_transform, scored, model))
    assert (back["label"], back["predict_result"]) == (["bad", None], ["good", "bad"])
    assert json.loads(back["predict_detail"][0]) == {"good": 0.75, "bad": 0.25}
    assert columns(alone(label_transform, table(x=[1]), model)) == {"x": [1]}
    with pytest.raises(TaskError, match="'ugly' is not in the model"):
        alone(label_transform, table(y=["ugly"]), model)


def test_a_union_keeps_the_first_of_an_id_or_renames_the_rest():
    tables = {"one.data": table("ab", x=[1, 2], z=[0, 0]), "two.data": table("bc", z=[1, 1], x=[0.5, None])}
    assert alone(union, tables).tables[0].rows.to_pydict() == {"id": list("abc"), "x": [1, 2, None], "z": [0, 0, 1]}
    kept = alone(union, tables, keep_duplicate=True).tables[0].rows
    assert (kept["id"].to_pylist(), kept["x"].to_pylist()) == (["a", "b", "b_two", "c"], [1, 2, 0.5, None])


def test_a_union_of_other_columns_needs_allow_missing():
    tables = {"one.data": table("a", x=[1]), "two.data": table("b", x=["high"], z=[2])}
    assert columns(alone(union, tables, allow_missing=True)) == {"x": ["1", "high"], "z": [None, 2]}
    with pytest.raises(TaskError, match="allow_missing"):
        alone(union, tables)


def test_constant_columns_are_appended_and_never_overwrite():
    given = {"append_header": ["a", "b"], "fill_value": [0.5, "new"]}
    assert columns(alone(column_expand, table(x=[3]), **given)) == {"x": [3], "a": [0.5], "b": ["new"]}
    with pytest.raises(TaskError, match="already has"):
        alone(column_expand, table(a=[3]), **given)


def test_each_party_fills_its_columns_as_numpy_does():
    values = np.random.default_rng(0).choice([np.nan, -9, 1, 2.5, 4, 8], (3, 60))
    a, b, c = (pa.array(column, from_pandas=True) for column in values)
    tables = [table(a=a, b=b, empty=pa.nulls(60, "f8")), table(c=c, flat=[3] * 60, word=["u", None] * 30)]
    given = {"missing_fill_method": "mean", "col_missing_fill_method": {"b": "min", "c": "max"}, "missing_impute": [-9]}
    produced = together(feature_imputation, tables, **given).produced
    filled = columns(produced[GUEST]) | columns(produced[HOST])
    values[values == -9] = np.nan
    for name, column, method in zip("abc", values, (np.nanmean, np.nanmin, np.nanmax), strict=True):
        np.testing.assert_allclose(filled[name], np.nan_to_num(column, nan=method(column)))
    assert (filled["empty"], filled["flat"], filled["word"]) == ([None] * 60, [3] * 60, ["u", "0"] * 30)
    replayed = alone(feature_imputation, table(b=[-9], a=[None]), produced[GUEST].model)
    assert columns(replayed) == {"b": [1], "a": [pytest.approx(np.nanmean(values[0]))]}


def test_one_hot_columns_stand_in_place_and_unknown_values_are_zero():
    rows = table(a=[10.0, 9.0, None], x=[0.5, 1, 2], c=["k", "k", "k"], y=[0, 1, 0])
    trained = alone(one_hot, rows, transform_col_indexes=[0], transform_col_names=["c"])
    expected = {"a_9": [0, 1, 0], "a_10": [1, 0, 0], "x": [0.5, 1, 2], "c_k": [1, 1, 1], "y": [0, 1, 0]}
    assert list(columns(trained).items()) == list(expected.items())
    assert columns(alone(one_hot, table(c=["new"], a=[9]), trained.model)) == {"c_k": [0], "a_9": [1], "a_10": [0]}


@pytest.mark.parametrize(
    ("module", "tables", "given", "problem"),
    [
        (one_hot, [table(a=[0.5])], {}, "bin the column first"),
        (one_hot, [table(a=range(1025))], {}, "1025 categories"),
        (one_hot, [table(a=[1], a_1=[0])], {"transform_col_names": ["a"]}, "second column"),
        (one_hot, [table(a=[1]), table(b=[1])], {"transform_col_indexes": [1]}, "no party"),
        (feature_imputation, [table(a=[1]), table(b=[1])], {"col_missing_fill_method": {"c": "min"}}, "no party"),
        (homo_one_hot, [table(a=[1]), table(b=[1])], {}, "other columns"),
    ],
)
def test_unsuitable_columns_fail_with_the_cause(module, tables, given, problem):
    with pytest.raises(TaskError, match=problem):
        together(module, tables, **given)


@pytest.mark.parametrize("parties", [2, 3])
def test_horizontal_parties_encode_the_union(parties):
    words, numbers = [["red", "é"], ["red", "re", None, ""], ["blue"]][:parties], [[1, 10], [2.0] * 4, [1]]
    tables = [table(word=word, n=n) for word, n in zip(words, numbers, strict=False)]
    done = together(homo_one_hot, tables)
    pooled = sorted({word for own in words for word in own} - {None})
    for member, own in zip(MEMBERS, words, strict=False):
        assert done.produced[member].model == {"columns": {"word": pooled, "n": ["1", "2", "10"]}}
        encoded = columns(done.produced[member])
        assert all(encoded[f"word_{word}"] == [int(value == word) for value in own] for word in pooled)
    assert not any(b"blue" in sent.data for sent in done.transcript)


def test_what_crosses_depends_on_the_union_and_not_on_who_has_what():
    def seen(*owned):
        transcript = together(homo_one_hot, [table(a=list(own)) for own in owned]).transcript
        points = [p.tobytes() for s in transcript if s.kind == "offers" for p in s.value]
        points += [p.tobytes() for s in transcript if s.kind == "answers" for p in s.value[0]]
        assert len(set(points)) == len(points)
        assert all(sent.value.min() > 3 for sent in transcript if sent.kind == "share")
        sizes = Counter((sent.kind, sent.sender, sent.receiver, len(sent.data)) for sent in transcript)
        return sizes, [sent.data for sent in transcript if sent.kind == "present"]

    assert seen("p", "q", "r") == seen("pqr", "pqr", "p")
