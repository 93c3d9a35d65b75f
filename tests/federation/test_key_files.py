"""Certificates and keys that one library reads and another would trip over."""

import base64

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from fedflow.federation import identity
from fedflow.server import supervisor
from fedflow.spec.errors import Invalid
from fedflow.store import mysql, settings


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b"\xa0\x03\x02\x01\x02", b"\xa0\x03\x02\x01\x07"), (b"fedflow", b"\xffedflow")],
    ids=["version", "name"],
)
def test_a_card_whose_certificate_no_link_could_load_is_refused(sound, damaged):
    card = identity.generate(1).card(1, None)
    assert identity.parse_card(card.model_dump()) == card
    certificate = base64.b64encode(card.der.replace(sound, damaged)).decode()
    with pytest.raises(Invalid, match="not a party card"):
        identity.parse_card(card.model_dump() | {"certificate": certificate})


def test_a_key_with_a_passphrase_is_refused_and_not_asked_about(tmp_path):
    keys, plain, locked = identity.generate(1), tmp_path / "plain.pem", tmp_path / "locked.pem"
    identity.write(plain, keys)
    locked.write_bytes(keys.signing.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"word")))
    url = f"mysql://u@127.0.0.1/d?ssl_ca={plain}&ssl_cert={plain}&ssl_key="
    assert mysql.parse(f"{url}{plain}")[1]["ssl_verify_identity"]
    with pytest.raises(Invalid, match="no passphrase"):
        mysql.parse(f"{url}{locked}")
    with pytest.raises(Invalid, match="tls_key has a passphrase"):
        supervisor._listen(settings.check({"tls_certificate": str(plain), "tls_key": str(locked)}))
