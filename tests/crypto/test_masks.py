import numpy as np
import pytest

from fedflow.crypto.masks import FRACTION_BITS, MaskKey, Masks, open_sum


def members(count):
    keys = [MaskKey() for _ in range(count)]
    return [Masks(key, [other.public for other in keys]) for key in keys]


def add(masks, vectors):
    return open_sum(member.hide(vector) for member, vector in zip(masks, vectors, strict=True))


@pytest.mark.parametrize("count", [2, 3, 7])
def test_masks_cancel_in_every_round(count):
    masks = members(count)
    for size in (0, 1, 70_001):
        vectors = np.random.default_rng(size).normal(0, 100, (count, size))
        np.testing.assert_allclose(add(masks, vectors), vectors.sum(axis=0), rtol=0, atol=count * 2.0**-FRACTION_BITS)


def test_no_mask_is_used_twice_in_a_vector_a_round_or_an_attempt():
    first, second = members(2)[0], members(2)[0]
    hidden = np.concatenate([masks.hide(np.zeros(70_000)) for masks in (first, first, second)])
    assert len(np.unique(hidden)) == len(hidden)
    assert np.unpackbits(hidden.view(np.uint8)).reshape(-1, 64).mean(axis=0) == pytest.approx(0.5, abs=0.01)


def test_a_sum_that_lacks_a_member_stays_masked():
    first, second, _ = members(3)
    assert np.median(np.abs(open_sum([first.hide(np.zeros(1000)), second.hide(np.zeros(1000))]))) > 1e8


@pytest.mark.parametrize("count", [2, 3, 4])
def test_values_at_the_limit_do_not_wrap_round(count):
    masks = members(count)
    extremes = np.array([masks[0].limit, -masks[0].limit])
    assert add(masks, [extremes] * count).tolist() == (count * extremes).tolist()


@pytest.mark.parametrize("value", [2.0**30, -(2.0**30), np.inf, np.nan])
def test_a_value_that_could_overflow_the_sum_is_refused(value):
    with pytest.raises(OverflowError):
        members(2)[0].hide(np.array([1, value]))


def test_keys_that_would_leave_a_vector_unmasked_are_refused():
    key, other = MaskKey(), MaskKey().public
    for keys in ([key.public], [key.public, key.public], [other, MaskKey().public]):
        with pytest.raises(ValueError, match="distinct keys"):
            Masks(key, keys)
    with pytest.raises(ValueError, match="shared key"):
        Masks(key, [key.public, bytes(32)])
