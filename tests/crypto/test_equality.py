import pytest
from nacl import bindings as sodium

from fedflow.crypto.equality import EqualityTest

ORDER_TWO = (2**255 - 20).to_bytes(32, "little")
MIXED = sodium.crypto_core_ed25519_add(sodium.crypto_scalarmult_ed25519_base(bytes(range(32))), ORDER_TWO)


@pytest.mark.parametrize(("value", "equal"), [(b"ids", True), (b"idz", False)])
def test_answers_match_only_for_equal_values_and_offers_never_do(value, equal):
    one, other = EqualityTest(b"ids"), EqualityTest(value)
    assert one.offer != other.offer
    assert (one.answer(other.offer) == other.answer(one.offer)) is equal


@pytest.mark.parametrize("offer", [None, b"short", bytes(32), MIXED])
def test_an_offer_outside_the_group_is_refused(offer):
    with pytest.raises(ValueError, match="not a point"):
        EqualityTest(b"ids").answer(offer)
