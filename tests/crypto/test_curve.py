import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from fedflow.crypto import curve

PRIME = 2**255 - 19
TEXTS = ["", "7", "07", "7 ", "客户", *(f"c{number}" for number in range(100))]


def on_curve(point):
    u = int.from_bytes(point.tobytes(), "little") % 2**255
    return pow(u**3 + 486662 * u**2 + u, (PRIME - 1) // 2, PRIME) == 1


def test_no_point_lies_on_the_twist_before_or_after_blinding():
    points = curve.hash_to_points(TEXTS)
    assert all(map(on_curve, [*points, *curve.blind(curve.new_secret(), points)]))


def test_blinding_commutes_and_keeps_different_texts_apart():
    first, second, points = curve.new_secret(), curve.new_secret(), curve.hash_to_points(TEXTS)
    twice = curve.blind(second, curve.blind(first, points))
    assert np.array_equal(twice, curve.blind(first, curve.blind(second, curve.hash_to_points(TEXTS))))
    assert len(np.unique(np.concatenate([points, twice]), axis=0)) == 2 * len(TEXTS)


def test_blinding_equals_x25519_in_openssl():
    secret, points = curve.new_secret(), curve.hash_to_points(TEXTS[:8])
    key = X25519PrivateKey.from_private_bytes(secret)
    expected = [key.exchange(X25519PublicKey.from_public_bytes(point.tobytes())) for point in points]
    assert [point.tobytes() for point in curve.blind(secret, points)] == expected


def test_a_point_of_low_order_is_refused():
    with pytest.raises(ValueError, match="low order"):
        curve.blind(curve.new_secret(), np.zeros((1, 32), np.uint8))
