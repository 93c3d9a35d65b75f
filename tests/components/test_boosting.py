import numpy as np
import pytest

from fedflow.components.boosting.objectives import objective_for
from fedflow.components.hetero_secureboost.fields import Fields
from fedflow.components.hetero_secureboost.sampling import goss_factors


@pytest.mark.parametrize(
    ("name", "parameter", "classes"),
    [
        ("cross_entropy", 0, 2),
        ("cross_entropy", 0, 3),
        ("lse", 0, 0),
        ("lae", 0, 0),
        ("huber", 0.7, 0),
        ("fair", 1.3, 0),
        ("log_cosh", 0, 0),
        ("tweedie", 1, 0),
        ("tweedie", 1.5, 0),
    ],
)
def test_derivatives_are_those_of_the_loss(name, parameter, classes):
    random, objective = np.random.default_rng(0), objective_for(name, parameter, classes)
    scores, labels = random.normal(size=(20, objective.outputs)), random.integers(0, classes or 4, 20).astype(float)
    gradients, hessians = objective.derivatives(scores, labels)
    for output, step in enumerate(1e-4 * np.eye(objective.outputs)):
        below, at, above = (objective.losses(scores + sign * step, labels) for sign in (-1, 0, 1))
        assert gradients[:, output] == pytest.approx((above - below) / 2e-4, abs=1e-5)
        curvature = 1 if name == "lae" else (above - 2 * at + below) / 1e-8
        assert hessians[:, output] == pytest.approx(curvature, abs=1e-4)


def test_the_sum_of_all_rows_fits_a_field_whatever_their_sizes():
    fields = Fields(rows=1023, outputs=1)
    values = np.column_stack([np.full(1023, -0.3), [1e12, *[1e-12] * 1022]])
    integers, units = fields.round(values)
    total = sum(fields.pack(row)[0] for row in integers.tolist())
    assert fields.unpack([total], 1) * units == pytest.approx(values.sum(axis=0), rel=1e-3)


def test_goss_keeps_the_largest_gradients_and_the_total_weight():
    gradients = np.arange(-100.0, 0)[:, None]
    factors = goss_factors(gradients, 0.2, 0.1, seed=1)
    assert (factors[:20] == 1).all()
    assert sorted(factors[20:]) == [0] * 70 + [8] * 10
    assert (goss_factors(2 * gradients, 0.2, 0.1, seed=1) != factors).any()  # the seed alone does not give the draw
