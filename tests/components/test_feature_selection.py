"""The filters, on models whose values are chosen so that the right columns can be read off."""

from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from fedflow.components import data_statistics, hetero_pearson
from fedflow.components.hetero_feature_selection import MODULE
from fedflow.runtime.context import Consulted
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage
from tests.components.test_data_statistics import GUEST, HOST, table

OTHER = Member("host", 3)
NAMES = {GUEST: "abc", HOST: "pqr", OTHER: "uv"}
IVS = {"a": [0.9, 0.1], "b": [0.3, 0.3], "c": [0.1, 0], "p": [0.2, 0.2], "q": [0.6, 0.6], "r": [0.4, 0.4]}
IVS |= {"u": [0.02, 0.02], "v": [0.01, 0.01]}
IMPORTANCE = {"a": 0, "b": 5, "c": 2, "p": 4, "q": 0, "r": 3, "u": 1, "v": 6}
TABLES = {member: table(**dict.fromkeys(names, (1, 2))) for member, names in NAMES.items()}


def models(member):
    """The binning saw the columns in reverse order."""

    def ivs(name):
        return {"iv": np.mean(IVS[name]), "ivs": IVS[name]}

    hosts = {str(m.party): [{"position": at, **ivs(n)} for at, n in enumerate(NAMES[m][::-1])] for m in (HOST, OTHER)}
    own, is_guest = NAMES[member], member == GUEST
    columns = {name: ivs(name) if is_guest else {} for name in own}
    binning = {"header": list(own[::-1]), "columns": columns, "hosts": hosts if is_guest else {}}
    trees = {"importance": {name: IMPORTANCE[name] for name in own}}
    return [
        Consulted("binning_0", "HeteroFeatureBinning", binning),
        Consulted("psi_0", "PSI", {"columns": {name: {"psi": IVS[name][0]} for name in own}}),
        Consulted("trees_0", "HeteroSecureBoost", trees),
        Consulted("trees_1", "HomoSecureBoost", trees),
    ]


def select(tables, parameters, consulted=lambda member: ()):
    """What each member keeps. Also holds the transcript to the declared messages."""
    run = run_in_memory(MODULE, {m: Given(parameters, {"data": t}, consulted=consulted(m)) for m, t in tables.items()})
    usage = Usage({GUEST: MODULE.parameters.model_validate(parameters)}, frozenset({"data"}), False)
    declared = {m.kind: m.times(usage) * (len(tables) - 1) for m in MODULE.messages if m.when(usage)}
    assert Counter(sent.kind for sent in run.transcript) == Counter(declared)
    for sent in run.transcript:
        assert not any(repr(name) in repr(sent.value) for name in tables[sent.sender].features)
        assert sent.kind != "kept" or all(isinstance(flag, bool) for flag in sent.value)
    return " ".join("".join(produced.tables[0].features) for produced in run.produced.values())


def models_of(module, tables, **parameters):
    run = run_in_memory(module, {member: Given(parameters, {"data": data}) for member, data in tables.items()})
    return {member: Consulted("earlier_0", module.name, produced.model) for member, produced in run.produced.items()}


@pytest.mark.parametrize(
    ("method", "parameters", "kept"),
    [
        ("manually", {}, "abc pqr uv"),
        ("manually", {"manually_param": {"filter_out_names": ["b"], "filter_out_indexes": [2]}}, "a pq uv"),
        ("manually", {"manually_param": {"left_col_names": ["c"], "left_col_indexes": [1]}}, "bc q v"),
        ("manually", {"manually_param": {"filter_out_names": ["host_2_x1"]}, "use_anonymous": True}, "abc pr uv"),
        ("iv_value_thres", {"iv_value_param": {"value_threshold": 0.3}}, "ab qr u"),
        ("iv_value_thres", {"iv_value_param": {"value_threshold": 0.3, "host_thresholds": [0.5, 0]}}, "ab q uv"),
        ("iv_value_thres", {"iv_value_param": {"value_threshold": 0.3, "local_only": True}}, "ab pqr uv"),
        ("iv_top_k", {"iv_top_k_param": {"k": 3}}, "a qr u"),
        ("iv_percentile", {"iv_percentile_param": {"percentile_threshold": 0.55}}, "ab pqr u"),
        ("iv_filter", {"iv_param": {"threshold": 0.1, "mul_class_merge_type": "max"}}, "abc pqr u"),
        ("iv_filter", {"iv_param": {"threshold": 0.25, "mul_class_merge_type": "min"}}, "b qr u"),
        ("iv_filter", {"iv_param": {"threshold": 0, "host_thresholds": [[0.3, 0.015]]}}, "abc qr u"),
        (
            "iv_filter",
            {"iv_param": {"filter_type": ["threshold", "top_percentile"], "threshold": [0.25, 0.6]}},
            "a qr u",
        ),
        ("iv_filter", {"select_col_indexes": [], "select_names": ["b", "c", "p", "q"]}, "ab qr uv"),
        ("psi_filter", {"psi_param": {"threshold": 0.4}}, "bc pr uv"),
        ("hetero_sbt_filter", {"sbt_param": {"filter_type": "top_k", "threshold": 4}}, "b pr v"),
        ("hetero_fast_sbt_filter", {"sbt_param": {"select_federated": False}}, "bc pqr uv"),
        ("homo_sbt_filter", {"sbt_param": {"filter_type": "top_k", "threshold": 2}}, "bc pr uv"),
    ],
)
def test_a_filter_keeps_the_columns_that_pass_and_at_least_one(method, parameters, kept):
    assert select(TABLES, {"filter_methods": [method], **parameters}, models) == kept


@pytest.mark.parametrize(
    ("method", "parameters", "kept"),
    [
        ("unique_value", {}, "bcd"),
        ("coefficient_of_variation_value_thres", {"variance_coe_param": {"value_threshold": 0.3}}, "cd"),
        ("outlier_cols", {"outlier_param": {"percentile": 0.57, "upper_threshold": 3}}, "cd"),
        ("percentage_value", {"percentage_value_param": {"upper_pct": 0.6}}, "bd"),
        (
            "statistic_filter",
            {"statistic_param": {"metrics": ["missing_count", "max"], "take_high": [False, True], "threshold": [0, 8]}},
            "bc",
        ),
    ],
)
def test_each_member_judges_its_own_columns_by_their_statistics(method, parameters, kept):
    data = table(a=[7] * 5, b=[100, 101, 102, 103, 104], c=[0, -0.0, 0, 0.0, 50], d=[1, None, 2, 3, 9])
    tables = {GUEST: data, HOST: data}
    found = models_of(data_statistics.MODULE, tables, statistics=["57%"])
    assert select(tables, {"filter_methods": [method], **parameters}, lambda m: [found[m]]) == f"{kept} {kept}"


def test_of_two_correlated_columns_the_one_with_the_higher_iv_stays():
    x, y, z, w = np.random.default_rng(3).normal(size=(4, 40))
    tables = {GUEST: table(a=x, b=y, c=x + z / 10), HOST: table(p=w, q=-y, r=x)}
    found = models_of(hetero_pearson.MODULE, tables)

    def kept(method, **parameters):
        return select(tables, {"filter_methods": [method], **parameters}, lambda m: [*models(m), found[m]])

    assert kept("correlation_filter", correlation_param={"threshold": 0.7}) == "a pq"
    assert kept("correlation_filter", correlation_param={"threshold": 0.7, "select_federated": False}) == "ab pqr"
    assert kept("vif_filter") == "b pqr"


def test_a_model_replays_the_choice_by_name_and_keeps_the_label():
    parameters = {"manually_param": {"filter_out_indexes": [0]}}
    model = run_in_memory(MODULE, {GUEST: Given(parameters, {"data": TABLES[GUEST]})}).produced[GUEST].model

    def replay(data):
        return run_in_memory(MODULE, {GUEST: Given({"filter_methods": ["iv_filter"]}, {"data": data}, model)})

    output = replay(table(c=[1], y=[0], new=[1], b=[2])).produced[GUEST].tables[0]
    assert (output.rows.column_names, output.label) == (["id", "c", "y", "b"], "y")
    with pytest.raises(TaskError, match="selected in training: 'b'"):
        replay(table(a=[1], c=[1]))


def test_a_statistic_that_was_not_computed_is_named():
    found = models_of(data_statistics.MODULE, TABLES)
    with pytest.raises(TaskError, match="earlier_0 gives no 100% for"):
        select(TABLES, {"filter_methods": ["outlier_cols"]}, lambda member: [found[member]])


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ({"iv_param": {"take_high": False}}, "take_high"),
        ({"iv_param": {"filter_type": "top_k", "threshold": 0.5}}, "number of columns"),
        ({"iv_param": {"metrics": ["iv"] * 3, "threshold": [1, 2]}}, "threshold lists 2 values"),
        ({"statistic_param": {"metrics": "mode"}}, "mode"),
        ({"manually_param": {"filter_out_indexes": [0], "left_col_names": ["a"]}}, "not both"),
    ],
)
def test_senseless_parameters_are_refused(parameters, problem):
    with pytest.raises(ValidationError, match=problem):
        MODULE.parameters.model_validate(parameters)
