from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components.hetero_feature_binning import MODULE, counting
from fedflow.crypto.okamoto_uchiyama import PublicKey
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

GUEST, HOST, OTHER = Member("guest", 1), Member("host", 2), Member("host", 3)
WOE = {"transform_param": {"transform_type": "woe"}}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
Y = (X[:, 0] - X[:, 1] + RANDOM.normal(size=200) > 0.5).astype(int)
GAPPY = np.where(RANDOM.random(200) < 0.1 + 0.2 * Y, np.nan, X[:, 2])


def table(**columns):
    count = len(next(iter(columns.values())))
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    return Table(pa.table({"id": [f"c{row}" for row in range(count)], **arrays}), "y" if "y" in columns else None)


def alone(data, model=None, **parameters):
    return run_in_memory(MODULE, {GUEST: Given(parameters, {"data": data}, model)}).produced[GUEST]


def together(members):
    return run_in_memory(MODULE, {member: Given(own, {"data": data}) for member, (data, own) in members.items()})


def output(produced, name):
    return produced.tables[0].rows[name].to_numpy()


def shown(produced):
    return {column.name: column for result in produced.results if result.type == "bins" for column in result.columns}


def quantile_bins(values, bins):
    points = np.nanquantile(values, np.arange(1, bins) / bins, method="inverted_cdf")
    return np.where(np.isnan(values), bins, (values[:, None] > points).sum(axis=1))


def woe_and_iv(bins, events):
    """Each row's WOE, and the column's IV."""
    woe, iv = np.zeros(len(bins)), 0
    for own in np.unique(bins):
        bad, good = events[bins == own].sum(), (1 - events[bins == own]).sum()
        bad, good = (bad, good) if bad and good else (bad + 0.5, good + 0.5)
        bad, good = bad / events.sum(), good / (1 - events).sum()
        woe[bins == own] = np.log(bad / good)
        iv += (bad - good) * np.log(bad / good)
    return woe, iv


@pytest.fixture(scope="module")
def joint():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_MESSAGE_ROWS", 128)
        return together(
            {
                GUEST: (table(y=Y, a=X[:, 0]), {"bin_num": 8, **WOE}),
                HOST: (table(flat=np.ones(200), income=X[:, 1], debt=GAPPY), {"bin_num": 32}),
                OTHER: (table(age=X[:, 1]), {"method": "optimal", "bin_num": 4, "monotonic": True}),
            }
        )


def test_iv_and_woe_of_all_parties_equal_those_of_the_pooled_columns(joint):
    guest = joint.produced[GUEST]
    woe, iv = woe_and_iv(quantile_bins(X[:, 0], 8), Y)
    assert output(guest, "a") == pytest.approx(woe)
    ivs = dict(guest.summary["iv"])
    assert ivs["a"] == pytest.approx(iv)
    for position, name, values in ((1, "income", X[:, 1]), (2, "debt", GAPPY)):
        assert (output(joint.produced[HOST], name) == quantile_bins(values, 32)).all()
        assert ivs[f"host_2_x{position}"] == pytest.approx(woe_and_iv(quantile_bins(values, 32), Y)[1])
    assert ivs["host_2_x0"] == 0


def test_a_hosts_optimal_bins_are_those_that_the_guest_would_find_in_the_clear(joint):
    pooled = alone(table(y=Y, age=X[:, 1]), method="optimal", bin_num=4, monotonic=True)
    assert (output(joint.produced[OTHER], "age") == output(pooled, "age")).all()
    assert joint.produced[GUEST].model["hosts"]["3"][0]["iv"] == pooled.model["columns"]["age"]["iv"] > 0.5


def test_only_declared_messages_cross_and_they_hold_no_label_name_or_split_point(joint):
    usage = Usage(dict.fromkeys((GUEST, HOST, OTHER), MODULE.parameters()), frozenset({"data"}), has_model=False)
    declared = {(m.kind, m.sender, m.receiver): m for m in MODULE.messages if m.when(usage)}
    counts = Counter((sent.kind, sent.sender, sent.receiver) for sent in joint.transcript)
    assert {(kind, sender.role, receiver.role) for kind, sender, receiver in counts} == declared.keys()
    for (kind, sender, receiver), count in counts.items():
        times = declared[kind, sender.role, receiver.role].times
        assert times is None or times(usage) == count

    labels = b"".join(s.value for s in joint.transcript if (s.kind, s.receiver) == ("encrypted_labels", HOST))
    assert len({labels[at : at + 256] for at in range(0, len(labels), 256)}) == 200
    answer = next(s.value for s in joint.transcript if (s.kind, s.sender) == ("bin_counts", HOST))
    assert answer["columns"][2] == {"position": 2, "bins": 33, "merges": False}
    assert len(answer["counts"]) == 2 * 256  # 68 bins
    assert not any(b"income" in sent.data for sent in joint.transcript)
    assert joint.produced[HOST].model["columns"]["income"].keys() == {"splits", "counts"}
    assert joint.produced[HOST].model["labels"] == []


def test_counts_return_with_new_randomness():
    # The only bin holds both rows, so without new randomness its sum would be the product of what was sent.
    run = together({GUEST: (table(y=[0, 1]), {}), HOST: (table(b=[1.0, 1.0]), {})})
    sent = {message.kind: message.value for message in run.transcript}
    key = PublicKey.from_bytes(sent["label_key"]["key"])
    assert key.ciphertexts(sent["bin_counts"]["counts"], 1) != [key.add(key.ciphertexts(sent["encrypted_labels"], 2))]


def test_a_host_cannot_ask_for_bins_that_follow_single_labels():
    tiny = {"method": "optimal", "bin_num": 200, "optimal_binning_param": {"min_bin_pct": 0, "mixture": False}}
    run = together({GUEST: (table(y=Y), {}), HOST: (table(b=X[:, 2]), tiny)})
    assert np.bincount(output(run.produced[HOST], "b")).min() >= 10


def test_each_of_several_classes_is_rated_against_the_rest():
    labels = np.digitize(X[:, 1], [-0.5, 0.5]) * 2
    run = together({GUEST: (table(y=labels, a=GAPPY), {}), HOST: (table(b=X[:, 1] + X[:, 0]), {"bin_num": 4})})
    ivs = [woe_and_iv(quantile_bins(X[:, 1] + X[:, 0], 4), (labels == own) * 1)[1] for own in (0, 2, 4)]
    column = run.produced[GUEST].model["hosts"]["2"][0]
    assert [*column["ivs"], column["iv"]] == pytest.approx([*ivs, np.mean(ivs)])


@pytest.mark.parametrize("method", ["quantile", "bucket", "optimal"])
def test_missing_values_get_a_bin_of_their_own(method):
    produced = alone(table(y=Y, a=GAPPY), method=method)
    bins, gaps = output(produced, "a"), np.isnan(GAPPY)
    assert set(bins[gaps]) == {bins[~gaps].max() + 1}
    last = shown(produced)["a"].bins[-1]
    assert (last.text, last.counts) == ("missing", {"0": (1 - Y[gaps]).sum(), "1": Y[gaps].sum()})
    assert last.values["woe"] == pytest.approx(woe_and_iv(bins, Y)[0][gaps][0])


@pytest.mark.parametrize("method", ["quantile", "bucket", "optimal"])
@pytest.mark.parametrize("value", [7.0, np.nan])
def test_a_constant_column_gets_one_bin_and_iv_zero(method, value):
    column = shown(alone(table(y=Y, a=np.full(200, value)), method=method, monotonic=True))["a"]
    assert [sum(own.counts.values()) for own in column.bins if any(own.counts.values())] == [200]
    assert len(column.bins) == 1 + np.isnan(value)
    assert column.values == {"iv": 0}


def gini_gain(bins, events):
    return -sum((bins == own).sum() * events[bins == own].var() for own in np.unique(bins))


def chi_square(bins, events):
    seen = np.array([np.bincount(events[bins == own], minlength=2) for own in np.unique(bins)])
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(bins)
    return ((seen - expected) ** 2 / expected).sum()


@pytest.mark.parametrize(
    ("metric", "worth"), [("iv", lambda *both: woe_and_iv(*both)[1]), ("gini", gini_gain), ("Chi-Square", chi_square)]
)
def test_optimal_bins_are_the_best_of_all_that_keep_the_limits(metric, worth):
    limits = {"metric_method": metric, "init_bin_nums": 16, "min_bin_pct": 0.15, "max_bin_pct": 0.45}
    found = output(alone(table(y=Y, a=X[:, 0]), method="optimal", bin_num=3, optimal_binning_param=limits), "a")
    options = [np.digitize(quantile_bins(X[:, 0], 16), cuts) for cuts in combinations(range(1, 16), 2)]
    sized = [bins for bins in options if all(30 <= rows <= 90 for rows in np.bincount(bins))]
    allowed = [bins for bins in sized if all(Y[bins == own].var() for own in range(3))]
    assert worth(found, Y) == pytest.approx(max(worth(bins, Y) for bins in allowed))


def test_ks_cuts_where_the_classes_differ_most():
    model = alone(
        table(y=Y, a=X[:, 0]), method="optimal", bin_num=2, optimal_binning_param={"metric_method": "ks"}
    ).model
    best = max(X[:, 0], key=lambda cut: abs((X[Y == 1, 0] <= cut).mean() - (X[Y == 0, 0] <= cut).mean()))
    assert model["columns"]["a"]["splits"] == [best]


@pytest.mark.parametrize("method", ["quantile", "optimal"])
def test_monotonic_bins_have_a_woe_that_only_rises_or_only_falls(method):
    data = table(y=Y, up=X[:, 0], down=X[:, 1])
    assert not all(alone(data, method=method, bin_num=20).summary["monotonic"].values())
    woe = alone(data, method=method, bin_num=20, monotonic=True).summary["woe"]
    assert min(map(len, woe.values())) >= 4
    assert all(a < b for a, b in pairwise(woe["up"]))
    assert all(a > b for a, b in pairwise(woe["down"]))


def test_each_column_is_cut_and_replaced_as_its_parameters_say():
    values = [0.0, 1.0, 2.0, 9.0]
    produced = alone(
        table(wide=values, kind=[5, 3, 5, 8], given=values, kept=values, other=values),
        method="bucket",
        bin_num=3,
        skip_static=True,
        bin_indexes=None,
        bin_names=["wide", "kept"],
        category_indexes=[1],
        split_points_by_index={"2": [0, 1.5, 4]},
        transform_param={"transform_cols": [0, 1], "transform_names": ["given"]},
    )
    wanted = {"wide": [0, 0, 0, 2], "kind": [1, 0, 1, 2], "given": [0, 1, 2, 2], "kept": values, "other": values}
    assert produced.tables[0].rows.drop_columns("id").to_pydict() == wanted
    assert list(produced.model["columns"]) == ["wide", "kind", "given", "kept"]


def test_a_model_is_replayed_by_name_and_labelled_rows_are_rated_anew():
    model = alone(table(y=Y, a=X[:, 0], b=X[:, 1]), bin_num=4, **WOE).model
    woe = model["columns"]["a"]["woe"]
    assert output(alone(table(b=[0.0] * 3, a=[-99, 99, np.nan]), model), "a").tolist() == [woe[0], woe[3], 0]
    later = alone(table(y=Y[:99], b=X[:99, 1], a=X[:99, 0]), model)
    assert later.model == model
    assert dict(later.summary["iv"])["a"] == pytest.approx(woe_and_iv(quantile_bins(X[:, 0], 4)[:99], Y[:99])[1])
    with pytest.raises(TaskError, match="lacks the column 'a'"):
        alone(table(b=[0.0]), model)


@pytest.mark.parametrize("switch", ["local_only", "skip_static"])
def test_binning_without_the_hosts_iv_sends_nothing_about_rows(switch):
    run = together({GUEST: (table(y=Y, a=X[:, 0]), {switch: True}), HOST: (table(b=X[:8, 1]), {switch: True})})
    assert {sent.kind for sent in run.transcript} == {"names_found"}
    assert ("iv" in run.produced[GUEST].summary) == (switch == "local_only")
    assert sorted(output(run.produced[HOST], "b")) == list(range(8))


@pytest.mark.parametrize(
    ("data", "parameters", "cause"),
    [
        (table(a=[1.0]), {}, "needs a label"),
        (table(y=[1, 1], a=[1, 2]), {}, "has one"),
        (table(y=[0, 1], a=["x", "y"]), {}, "holds text"),
        (table(y=[0, 1], a=[1, 2]), {"category_names": ["typo"]}, "'typo'"),
        (table(y=[0, 1, 2], a=[1, 2, 3]), {"method": "optimal"}, "need two classes"),
        (table(y=[0, 1, 2], a=[1, 2, 3]), WOE, "woe needs two classes"),
    ],
)
def test_unsuitable_input_fails_with_its_cause(data, parameters, cause):
    with pytest.raises(TaskError, match=cause):
        alone(data, **parameters)


def test_parties_with_different_rows_fail():
    with pytest.raises(TaskError, match="different ids"):
        together({GUEST: (table(y=Y), {}), HOST: (table(b=X[:9, 0]), {})})


def test_woe_on_a_host_and_contradictory_parameters_are_refused_at_submit():
    usage = Usage(dict.fromkeys((GUEST, HOST), MODULE.parameters(**WOE)), frozenset({"data"}), has_model=False)
    assert [fault.path for fault in MODULE.review(usage).faults] == ["transform_param.transform_type"]
    for given in ({"skip_static": True, "method": "optimal"}, {"split_points_by_col_name": {"a": [2, 1]}}):
        with pytest.raises(ValidationError):
            MODULE.parameters(**given)
