import random

import numpy as np
import pytest
from gmpy2 import mpz, powmod

from fedflow.crypto.packing import Packing
from fedflow.crypto.paillier import PLAINTEXT_BITS, PrivateKey, PublicKey, to_bytes
from fedflow.crypto.powers import FixedBase
from fedflow.crypto.squares import SquareFixedBase, products_of_powers

PRIME = 2**127 - 1


@pytest.fixture(scope="module")
def key():
    return PrivateKey()


@pytest.mark.parametrize("value", [0, 1, -1, 2**PLAINTEXT_BITS - 1, 1 - 2**PLAINTEXT_BITS], ids=range(5))
def test_signed_plaintexts_come_back(key, value):
    assert key.decrypt(key.encrypt(value)) == value


def test_a_plaintext_that_could_wrap_round_is_refused(key):
    with pytest.raises(OverflowError):
        key.encrypt(2**PLAINTEXT_BITS)


def test_textbook_ciphertexts_decrypt_and_add_to_ours(key):
    n = int(key.public.n)
    textbook = pow(n + 1, 1234, n * n) * pow(random.Random(0).randrange(n), n, n * n) % (n * n)
    assert n.bit_length() == 2048
    assert key.decrypt(key.public.add([textbook, key.encrypt(-34)])) == 1200


def test_encrypting_or_refreshing_again_gives_another_ciphertext(key):
    public = PublicKey.from_bytes(key.public.to_bytes())
    first = key.encrypt(7)
    ciphertexts = {first, key.encrypt(7), public.refresh(first), public.refresh(first)}
    assert [key.decrypt(ciphertext) for ciphertext in ciphertexts] == [7] * 4


def test_a_plain_matrix_times_packed_rows_is_their_matrix_product(key):
    generator, packing = np.random.default_rng(0), Packing(100)
    rows, weights = generator.integers(-(2**23), 2**23, (9, 20)), generator.integers(-(2**23), 2**23, (3, 9))
    sent = to_bytes(key.encrypt(*packing.pack(row)) for row in rows.tolist())
    sums = key.public.weighted_sums(key.public.ciphertexts(sent, 9), weights)
    assert [packing.unpack([key.decrypt(total)], 20) for total in sums] == (weights @ rows).tolist()


def test_what_is_not_a_ciphertext_is_refused(key):
    n = key.public.n
    for data in (None, b"", to_bytes([mpz(0)]), to_bytes([n]), to_bytes([n * n + 1]), to_bytes([mpz(1)] * 2)):
        with pytest.raises(ValueError, match="it is not"):
            key.public.ciphertexts(data, 1)


def test_a_short_key_is_refused():
    with pytest.raises(ValueError, match="2048-bit"):
        PublicKey.from_bytes(to_bytes([mpz(2**1023 + 1), mpz(4)]))


@pytest.mark.parametrize("count", [1, 12, 700])
@pytest.mark.parametrize("bits", [0, 1, 23, 52])
def test_products_of_powers_equal_one_power_at_a_time(count, bits):
    generator = np.random.default_rng([count, bits])
    bases = [3**160, 1, PRIME**2 - 1, PRIME + 1, *(pow(3, 1000 + at, PRIME**2) for at in range(count))][:count]
    rows = [generator.integers(-(2**bits), 2**bits + 1, count), *(np.full(count, n) for n in (0, 2**bits - 1))]
    expected = [1] * len(rows)
    for index, row in enumerate(rows):
        for base, exponent in zip(bases, row.tolist(), strict=True):
            expected[index] = expected[index] * int(powmod(base, exponent, PRIME**2)) % PRIME**2
    assert products_of_powers([mpz(base) for base in bases], rows, mpz(PRIME)) == expected


@pytest.mark.parametrize(("kind", "modulus"), [(FixedBase, PRIME), (SquareFixedBase, PRIME**2)], ids=["any", "square"])
def test_a_table_of_powers_serves_its_whole_range_and_no_more(kind, modulus):
    table = kind(mpz(3), mpz(PRIME), bits=120)
    for exponent in (0, 1, 3**75, 2**120 - 1):
        assert table.power(exponent) == pow(3, exponent, modulus)
    with pytest.raises(ValueError, match="range"):
        table.power(2**120)


def test_packing_keeps_extreme_values_apart_across_plaintexts():
    packing = Packing(126)
    values = [2**125 - 1, 1 - 2**125, 0, -1, 1] * 7
    plaintexts = packing.pack(values)
    assert len(plaintexts) == packing.plaintexts(35) == 3
    assert packing.unpack(plaintexts, 35) == values
    with pytest.raises(OverflowError):
        packing.pack([2**125])
    with pytest.raises(ValueError, match="more than"):
        packing.unpack(plaintexts, 34)
    with pytest.raises(ValueError, match="fewer than"):
        packing.unpack(plaintexts[:2], 35)
