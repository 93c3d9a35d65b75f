import pytest

from fedflow.crypto.okamoto_uchiyama import PLAINTEXT_BITS, PrivateKey, PublicKey, to_bytes
from fedflow.crypto.packing import Packing


@pytest.fixture(scope="module")
def key():
    return PrivateKey()


def test_signed_integers_up_to_the_limit_come_back(key):
    limit = 2**PLAINTEXT_BITS - 1
    values = [0, 1, -1, limit, -limit]
    assert [key.decrypt(key.encrypt(value)) for value in values] == values
    with pytest.raises(OverflowError):
        key.encrypt(limit + 1)


def test_another_party_can_add_subtract_and_concatenate(key):
    public = PublicKey.from_bytes(key.public.to_bytes())
    ciphertexts = public.ciphertexts(to_bytes(map(key.encrypt, [5, -7, 11, 2])), 4)
    sums = public.add_by_group(ciphertexts, [0, 2, 0, 2], 3)
    assert list(map(key.decrypt, sums)) == [16, 0, -5]
    joined = public.concatenate(public.subtract(sums, ciphertexts[:3]), 8)
    assert Packing(8, PLAINTEXT_BITS).unpack([key.decrypt(joined)], 3) == [11, 7, -16]


def test_ciphertexts_of_one_value_differ_modulo_each_prime(key):
    first = key.encrypt(3)
    for other in (key.encrypt(3), key.public.refresh(first)):
        assert key.decrypt(other) == 3
        assert pow(int(other - first), -1, int(key.public.n))  # a shared factor would break the key


def test_what_is_not_a_key_or_a_ciphertext_is_refused(key):
    with pytest.raises(ValueError, match="2048-bit"):
        PublicKey(2**1023 + 1, 5)
    for data in (bytes(256), b"\xff" * 256, b"short"):
        with pytest.raises(ValueError, match="it is not"):
            key.public.ciphertexts(data, 1)
