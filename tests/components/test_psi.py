import numpy as np
import pytest

from fedflow.components.psi import MODULE
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from tests.components.test_hetero_feature_binning import GUEST, table


def psi(expected, actual, **parameters):
    inputs = {"train_data": expected, "validate_data": actual}
    return run_in_memory(MODULE, {GUEST: Given(parameters, inputs)}).produced[GUEST]


def test_the_index_equals_one_from_numpy_histograms():
    random = np.random.default_rng(0)
    before, after = random.normal(size=300), random.normal(0.5, size=170)
    before[:20], after[:40] = np.nan, np.nan
    produced = psi(table(a=before, flat=[1] * 300), table(flat=[1] * 170, a=after), max_bin_num=5)
    edges = [-99, *np.nanquantile(before, [0.2, 0.4, 0.6, 0.8], method="inverted_cdf") + 1e-12, 99]
    e, a = (np.append(np.histogram(v, edges)[0], np.isnan(v).sum()) / len(v) for v in (before, after))
    index = ((a - e) * np.log(a / e)).sum()
    assert produced.summary["psi_scores"] == pytest.approx({"a": index, "flat": 0})
    assert produced.model["columns"]["a"]["psi"] == produced.results[0].values["max_psi"] == pytest.approx(index)


@pytest.mark.parametrize(("cells", "missing"), [([1, -9], -9), ([1, -9], "-9"), (["1", "NA"], "NA")])
def test_dense_missing_val_counts_as_missing(cells, missing):
    produced = psi(table(a=[1, 1]), table(a=cells), dense_missing_val=missing)
    assert produced.model["columns"]["a"]["counts"] == [[2, 1], [0, 1]]
    assert produced.summary["psi_scores"]["a"] == pytest.approx(0.5 * np.log(2) + (0.5 - 1e-6) * np.log(0.5 / 1e-6))


def test_tables_with_different_columns_fail():
    with pytest.raises(TaskError, match="'b'"):
        psi(table(a=[1]), table(a=[1], b=[1]))
