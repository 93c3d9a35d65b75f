from fedflow.crypto.masks import MaskKey
from fedflow.crypto.wide_masks import WideMasks

MODULUS = 2**521 - 1


def test_masks_cancel_in_the_sum_and_never_repeat():
    keys = [MaskKey() for _ in range(3)]
    seen = []
    for purpose in ("one", "another"):
        members = [WideMasks(key, [k.public for k in keys if k is not key], MODULUS, purpose) for key in keys]
        for _ in range(2):
            hidden = [member.hide([5, 5, -1]) for member in members]
            assert [sum(parts) % MODULUS for parts in zip(*hidden, strict=True)] == [15, 15, MODULUS - 3]
            seen += [value for vector in hidden for value in vector]
    assert len(set(seen)) == len(seen)
    assert all(2**400 < value < MODULUS - 2**400 for value in seen)
